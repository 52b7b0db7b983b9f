// A position that the log is known to have reached, kept outside NATS, so that a loss shows after every restart.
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

/** Several processes may share the file. One that lags leaves it as it is. */
export async function writeWitness(path: string, witness: Witness): Promise<void> {
  const kept = await readWitness(path);
  if (kept && (kept.logId === witness.logId ? kept.position >= witness.position : kept.timeMs > witness.timeMs)) return;
  const draft = `${path}.${randomUUID()}`;
  try {
    await writeFile(draft, `${JSON.stringify(witness)}\n`, { mode: 0o600, flush: true });
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}

/** Stores the reader's position once a second while that moves. Returns what stores it a last time and stops. */
export function keepWitness(
  { reader, clock, logger }: { reader: Reader; clock: Clock; logger: Logger },
  store: (witness: Witness) => Promise<void>,
): () => Promise<void> {
  let stored = 0;
  let complained = false;
  let stopped = false;
  let cancel: (() => void) | undefined;
  let writing = Promise.resolve();
  const write = async () => {
    const witness = witnessOf(reader.state);
    if (witness.position === stored) return;
    try {
      await store(witness);
      [stored, complained] = [witness.position, false];
    } catch (error) {
      if (!complained) logger.warn({ cause: messageOf(error) }, "cannot store the witness; retrying");
      complained = true;
    }
  };
  const writeSoon = (delayMs = WRITE_EVERY_MS) => {
    cancel ??= clock.after(delayMs, () => {
      writing = write().then(() => {
        cancel = undefined;
        if (!stopped && reader.state.position !== stored) writeSoon();
      });
    });
  };
  const unlisten = reader.onRecord.add(() => writeSoon());
  writeSoon(0);
  return async () => {
    stopped = true;
    unlisten();
    cancel?.();
    await writing.then(write);
  };
}
