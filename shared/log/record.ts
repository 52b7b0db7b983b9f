import { z } from "zod";
import { eventSchema } from "../domain/events.ts";
import { messageOf } from "../support/errors.ts";
import { LogDamagedError } from "./errors.ts";
import type { StoredRecord } from "./log.ts";

export const RECORD_FORMAT = 1;

const commitSchema = z.strictObject({
  /** Unique, and the seed of the decision's randomness. */
  id: z.string(),
  /** The service that decided. */
  by: z.string(),
  rule: z.string(),
  ruleVersion: z.int(),
  /** The position of the state that it was decided on, to which the earlier commits of its record were added. */
  read: z.int(),
  now: z.int(),
  attempt: z.int().optional(),
  input: z.unknown().optional(),
  events: z.array(eventSchema).min(1),
  changes: z.array(z.string()).min(1),
  /** For each entity that it changes or depends on, the last commit that changed that entity. */
  expect: z.record(z.string(), z.string().nullable()),
});
export type Commit = z.infer<typeof commitSchema>;

const recordSchema = z.strictObject({
  format: z.literal(RECORD_FORMAT),
  log: z.string(),
  id: z.string(),
  commits: z.array(commitSchema),
});

export type LogRecord = z.infer<typeof recordSchema> & { position: number; timeMs: number };

let compiledCommit: typeof commitSchema | undefined;

/** Throws rather than give text that no reader could get past. */
export function encodeCommit(commit: Commit): string {
  compiledCommit ??= z.compile(commitSchema);
  return JSON.stringify(compiledCommit.parse(commit));
}

/** Takes the commits as JSON text, because the writer has already serialised each one to measure it. */
export const encodeRecord = (log: string, id: string, commits: readonly string[]): Uint8Array =>
  Buffer.from(
    `{"format":${RECORD_FORMAT},"log":${JSON.stringify(log)},"id":${JSON.stringify(id)},"commits":[${commits.join(",")}]}`,
  );

const utf8 = new TextDecoder("utf-8", { fatal: true });

export function decodeRecord({ position, timeMs, data }: StoredRecord): LogRecord {
  let json: unknown;
  try {
    json = JSON.parse(utf8.decode(data));
  } catch (error) {
    throw new LogDamagedError(`the record at position ${position} is not JSON: ${messageOf(error)}`);
  }
  return checkRecord(json, position, timeMs);
}

/** Every service checks every record, so the check is compiled and makes no copy. */
let compiled: typeof recordSchema | undefined;

export function checkRecord(json: unknown, position: number, timeMs: number): LogRecord {
  compiled ??= z.compile(recordSchema);
  if (z.validate(compiled, json)) return { ...json, position, timeMs };
  const [issue] = recordSchema.safeParse(json).error?.issues ?? [];
  throw new LogDamagedError(
    `the record at position ${position} is not in format ${RECORD_FORMAT} (${issue?.path.join(".")}: ${issue?.message}); ` +
      "if a newer Matchyard wrote it, upgrade this one",
  );
}
