// The witness is a position that the log is known to have reached. It is kept outside NATS, so that lost records are
// noticed even after everything has restarted.
import { randomUUID } from "node:crypto";
import { readFile, rename, rm, writeFile } from "node:fs/promises";
import type { Logger } from "pino";
import { z } from "zod";
import type { State } from "../domain/state.ts";
import type { Clock } from "../support/clock.ts";
import { messageOf, UserError } from "../support/errors.ts";
import type { Reader } from "./reader.ts";

const witnessSchema = z.object({ logId: z.string(), position: z.int(), recordId: z.string(), timeMs: z.int() });
export type Witness = z.infer<typeof witnessSchema>;

const WRITE_EVERY_MS = 1_000;

export const witnessOf = ({ logId, position, recordId, timeMs }: State): Witness => ({
  logId,
  position,
  recordId,
  timeMs,
});

export async function readWitness(path: string): Promise<Witness | undefined> {
  if (!path) return undefined;
  try {
    return witnessSchema.parse(JSON.parse(await readFile(path, "utf8")));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") return undefined;
    throw new UserError(`cannot read the witness ${path} (${code ?? "it is mangled"}); remove it to go on without`);
  }
}

/** Positions of different logs cannot be compared, so there the time decides. */
function supersedes(stored: Witness, candidate: Witness): boolean {
  if (stored.logId === candidate.logId) return stored.position >= candidate.position;
  return stored.timeMs > candidate.timeMs;
}

/** Several processes may share the file. One that lags leaves it as it is. */
export async function writeWitness(path: string, witness: Witness): Promise<void> {
  const stored = await readWitness(path);
  if (stored && supersedes(stored, witness)) return;
  const temporaryPath = `${path}.${randomUUID()}`;
  try {
    await writeFile(temporaryPath, `${JSON.stringify(witness)}\n`, { mode: 0o600, flush: true });
    await rename(temporaryPath, path);
  } finally {
    await rm(temporaryPath, { force: true });
  }
}

/**
 * Stores the reader's position once a second while it moves. Returns a function that stores it a last time and stops.
 */
export function keepWitness(
  { reader, clock, logger }: { reader: Reader; clock: Clock; logger: Logger },
  store: (witness: Witness) => Promise<void>,
): () => Promise<void> {
  let storedPosition = 0;
  let hasWarned = false;
  let isStopped = false;
  let cancelTimer: (() => void) | undefined;
  let writing = Promise.resolve();
  const write = async () => {
    const witness = witnessOf(reader.state);
    if (witness.position === storedPosition) return;
    try {
      await store(witness);
      storedPosition = witness.position;
      hasWarned = false;
    } catch (error) {
      if (!hasWarned) logger.warn({ cause: messageOf(error) }, "cannot store the witness; retrying");
      hasWarned = true;
    }
  };
  const writeSoon = (delayMs = WRITE_EVERY_MS) => {
    // The timer counts as set until its write has ended, so that writes never overlap.
    cancelTimer ??= clock.after(delayMs, () => {
      writing = write().then(() => {
        cancelTimer = undefined;
        if (!isStopped && reader.state.position !== storedPosition) writeSoon();
      });
    });
  };
  const unsubscribe = reader.onRecord.add(() => writeSoon());
  writeSoon(0);
  return async () => {
    isStopped = true;
    unsubscribe();
    cancelTimer?.();
    await writing.then(write);
  };
}
