// Retention by bytes. Lists of snapshots are oldest first, and hold only those from which the log can be read on.

/** What one NATS server holds for us. */
export interface StoreUsage {
  logBytes: number;
  snapshotBytes: number;
  matchIndexBytes: number;
}

/** Shares of NATS's limit. The rest is for the next snapshot, and for writes while the archivist is away. */
const DEFAULT_SHARE = 0.5;
const LARGEST_SHARE = 0.8;
/** The log is trimmed only at a snapshot, so one is stored each time that the log grows by this much of the budget. */
const STEP_SHARE = 1 / 8;
const SMALLEST_STEP_BYTES = 64 * 1024;
/** 32 MB a second, which is faster than a log can grow. */
const FASTEST_BYTES_PER_MS = 32_000;

/** `wantedBytes` is the setting, where 0 asks for the default. An unknown limit is Infinity, and so is no budget. */
export function budgetFor(wantedBytes: number, limitBytes: number): number {
  if (wantedBytes > 0) return Math.floor(Math.min(wantedBytes, limitBytes * LARGEST_SHARE));
  return Math.floor(limitBytes * DEFAULT_SHARE);
}

export const totalBytes = ({ logBytes, snapshotBytes, matchIndexBytes }: StoreUsage): number =>
  logBytes + snapshotBytes + matchIndexBytes;

const stepBytes = (budgetBytes: number): number => Math.max(budgetBytes * STEP_SHARE, SMALLEST_STEP_BYTES);

/** How long the archivist may pause while the log is growing. */
export const safePauseMs = (budgetBytes: number): number => stepBytes(budgetBytes) / FASTEST_BYTES_PER_MS;

/** The smallest possible trim. It is never to the newest snapshot, so that either can replace the other if corrupt. */
export const nextTrimPoint = <S extends { position: number }>(stored: S[], first: number): S | undefined =>
  stored.slice(0, -1).find(({ position }) => position > first);

interface BudgetStatus {
  usage: StoreUsage;
  budgetBytes: number;
  /** How much the log has grown since the newest snapshot. */
  grownBytes: number;
  /** The log's first and last positions. */
  first: number;
  position: number;
}

export function budgetNeedsSnapshot(stored: { position: number }[], status: BudgetStatus): boolean {
  const { usage, budgetBytes, grownBytes, first, position } = status;
  if (grownBytes >= stepBytes(budgetBytes)) return true;
  // If the snapshots alone exceed the budget, more of them would not help.
  const isWorthTrimming = position > first && usage.logBytes >= stepBytes(budgetBytes);
  return totalBytes(usage) > budgetBytes && isWorthTrimming && !nextTrimPoint(stored, first);
}
