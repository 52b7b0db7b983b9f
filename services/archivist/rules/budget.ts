// Retention by bytes. Lists of snapshots are oldest first, and hold only those from which the log can be read on.

/** What one NATS server holds for us. */
export interface Usage {
  logBytes: number;
  snapshotBytes: number;
}

/** The rest is for the next snapshot, and for what is written while the archivist is slow or away. */
const DEFAULT_SHARE = 0.5;
const LARGEST_SHARE = 0.8;
/** The log is trimmed only at a snapshot, so one is stored each time that the log grows by this much of the budget. */
const STEP_SHARE = 1 / 8;
const SMALLEST_STEP_BYTES = 64 * 1024;
/** More than a log takes: 32 MB a second. */
const FASTEST_BYTES_PER_MS = 32_000;

/** `wanted` is the setting, where 0 leaves the choice to us. An unknown limit is Infinity, and so is no budget. */
export const budgetFor = (wanted: number, limitBytes: number): number =>
  Math.floor(wanted > 0 ? Math.min(wanted, limitBytes * LARGEST_SHARE) : limitBytes * DEFAULT_SHARE);

export const bytesOf = ({ logBytes, snapshotBytes }: Usage): number => logBytes + snapshotBytes;

const stepBytes = (budgetBytes: number): number => Math.max(budgetBytes * STEP_SHARE, SMALLEST_STEP_BYTES);

/** How long the archivist may look away from a log that is growing. */
export const safePauseMs = (budgetBytes: number): number => stepBytes(budgetBytes) / FASTEST_BYTES_PER_MS;

/** The least that can be trimmed. Never the newest snapshot, so that each of the two can stand in for the other. */
export const nextTrimPoint = <S extends { position: number }>(stored: S[], first: number): S | undefined =>
  stored.slice(0, -1).find(({ position }) => position > first);

interface Occasion {
  usage: Usage;
  budgetBytes: number;
  /** Since the newest snapshot. */
  grownBytes: number;
  first: number;
  position: number;
}

export function budgetNeedsSnapshot(stored: { position: number }[], occasion: Occasion): boolean {
  const { usage, budgetBytes, grownBytes, first, position } = occasion;
  if (grownBytes >= stepBytes(budgetBytes)) return true;
  // If the snapshots alone exceed the budget, more of them would not help.
  const isWorthTrimming = position > first && usage.logBytes >= stepBytes(budgetBytes);
  return bytesOf(usage) > budgetBytes && isWorthTrimming && !nextTrimPoint(stored, first);
}
