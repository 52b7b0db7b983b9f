// The stored format of a record and its commits, and how they are encoded, decoded and checked.
import { z } from "zod";
import { eventSchema } from "../domain/events.ts";
import { EXPIRY_LEVEL, NEWEST_LEVEL, releaseFor } from "../domain/format.ts";
import { messageOf } from "../support/errors.ts";
import { isRecord } from "../support/json.ts";
import { LogDamagedError, newerFormatError } from "./errors.ts";
import type { StoredRecord } from "./log.ts";
import { RECORD_EXPIRES_MS } from "./log-time.ts";
import { compileCheck, invalidValueError } from "./validation.ts";

const commitSchema = z.strictObject({
  /** It is unique, and it seeds the decision's random draws. */
  id: z.string(),
  /** The service that decided. */
  by: z.string(),
  rule: z.string(),
  ruleVersion: z.int(),
  /** The position of the state that it was decided on. The earlier commits of its record were applied to that first. */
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
  format: z.int().min(1).max(NEWEST_LEVEL),
  log: z.string(),
  id: z.string(),
  /** The first release that reads this format, so that an older one can name it in its error. */
  needs: z.string().optional(),
  /** When it was decided. A record without this field never expires. */
  now: z.int().optional(),
  /** How far its writer found the stream's clock ahead after a jump. */
  skewMs: z.int().optional(),
  commits: z.array(commitSchema),
});

export interface LogRecord extends Pick<z.infer<typeof recordSchema>, "format" | "log" | "id" | "commits"> {
  position: number;
  /** The stream's stamp, corrected for a jump of its clock. For an expired record, the time of its decision. */
  timeMs: number;
  /** It was stored too long after its decision, or stamped by a wrong clock, so its commits are void. */
  expired?: true;
}

// Every service checks every record, so this is hot. Compiled whole, the schema is one function too large for V8 to
// optimise, and it copies each `expect`. The checks below accept the same values in smaller steps. The whole schema
// runs only to say what is wrong.
const eventChecks = new Map<unknown, (value: unknown) => boolean>(
  eventSchema.options.map((schema) => [schema.shape.type.value, compileCheck<unknown>(schema)]),
);

const isEvent = (value: unknown): boolean => isRecord(value) && eventChecks.get(value.type)?.(value) === true;

const isExpectation = (value: unknown): boolean =>
  isRecord(value) && Object.values(value).every((id) => id === null || typeof id === "string");

const hasCommitFields = compileCheck(commitSchema.extend({ events: z.array(z.unknown()).min(1), expect: z.unknown() }));
const hasRecordFields = compileCheck(recordSchema.extend({ commits: z.array(z.unknown()) }));

const isCommit = (value: unknown): value is Commit =>
  hasCommitFields(value) && value.events.every(isEvent) && isExpectation(value.expect);

const isLogRecord = (value: unknown): value is z.infer<typeof recordSchema> =>
  hasRecordFields(value) && value.commits.every(isCommit);

/** Throws on an invalid commit, because every reader would stop at it for good. */
export const encodeCommit = (commit: Commit): string =>
  JSON.stringify(isCommit(commit) ? commit : commitSchema.parse(commit));

export interface Envelope {
  format: number;
  log: string;
  id: string;
  /** When its commits were decided. */
  now: number;
  skewMs?: number;
}

/** Takes the commits as JSON text, because the writer has already serialised each one to measure it. */
export function encodeRecord({ format, log, id, now, skewMs }: Envelope, commits: readonly string[]): Uint8Array {
  const expiry = format >= EXPIRY_LEVEL ? { needs: releaseFor(format), now, skewMs: skewMs || undefined } : undefined;
  const envelope = JSON.stringify({ format, log, id, ...expiry });
  return Buffer.from(`${envelope.slice(0, -1)},"commits":[${commits.join(",")}]}`);
}

const utf8 = new TextDecoder("utf-8", { fatal: true });

export function decodeRecord({ position, timeMs: stampMs, data }: StoredRecord): LogRecord {
  let json: unknown;
  try {
    json = JSON.parse(utf8.decode(data));
  } catch (error) {
    throw new LogDamagedError(`the record at position ${position} is not JSON: ${messageOf(error)}`);
  }
  if (!isLogRecord(json)) throw unreadableRecordError(json, position);
  const { format, log, id, commits, now, skewMs = 0 } = json;
  const timeMs = stampMs - skewMs;
  if (now !== undefined && Math.abs(timeMs - now) > RECORD_EXPIRES_MS) {
    return { format, log, id, commits, position, timeMs: now, expired: true };
  }
  return { format, log, id, commits, position, timeMs };
}

/** Checks a record that is already parsed and whose time is already corrected, as in an archive. */
export function checkRecord(json: unknown, position: number, timeMs: number): LogRecord {
  if (!isLogRecord(json)) throw unreadableRecordError(json, position);
  return { format: json.format, log: json.log, id: json.id, commits: json.commits, position, timeMs };
}

function unreadableRecordError(json: unknown, position: number): Error {
  const what = `the record at position ${position}`;
  const { format, needs } = isRecord(json) ? json : {};
  if (typeof format === "number" && format > NEWEST_LEVEL) return newerFormatError(what, format, needs);
  return invalidValueError(what, recordSchema, json);
}
