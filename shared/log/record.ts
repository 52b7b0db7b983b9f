import { z } from "zod";
import { eventSchema } from "../domain/events.ts";
import { messageOf } from "../support/errors.ts";
import { isRecord } from "../support/json.ts";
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

/** Compiled at first use, and then it makes no copy. */
function checkOf<Value>(schema: z.ZodType<Value>): (value: unknown) => value is Value {
  let compiled: z.ZodType<Value> | undefined;
  return (value): value is Value => {
    compiled ??= z.compile(schema);
    return z.validate(compiled, value);
  };
}

// Every service checks every record. Compiled whole, the schema is one function too large for V8 to optimise, and it
// copies each `expect`. These accept the same values, and the whole schema is left to say what is wrong.
const eventChecks = new Map<unknown, (value: unknown) => boolean>(
  eventSchema.options.map((schema) => [schema.shape.type.value, checkOf<unknown>(schema)]),
);

const isEvent = (value: unknown): boolean => isRecord(value) && eventChecks.get(value.type)?.(value) === true;

const isExpectation = (value: unknown): boolean =>
  isRecord(value) && Object.values(value).every((id) => id === null || typeof id === "string");

const hasCommitFields = checkOf(commitSchema.extend({ events: z.array(z.unknown()).min(1), expect: z.unknown() }));
const hasRecordFields = checkOf(recordSchema.extend({ commits: z.array(z.unknown()) }));

const isCommit = (value: unknown): value is Commit =>
  hasCommitFields(value) && value.events.every(isEvent) && isExpectation(value.expect);

const isLogRecord = (value: unknown): value is z.infer<typeof recordSchema> =>
  hasRecordFields(value) && value.commits.every(isCommit);

/** Throws rather than give text that no reader could get past. */
export const encodeCommit = (commit: Commit): string =>
  JSON.stringify(isCommit(commit) ? commit : commitSchema.parse(commit));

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

export function checkRecord(json: unknown, position: number, timeMs: number): LogRecord {
  if (isLogRecord(json))
    return { format: json.format, log: json.log, id: json.id, commits: json.commits, position, timeMs };
  const [issue] = recordSchema.safeParse(json).error?.issues ?? [];
  throw new LogDamagedError(
    `the record at position ${position} is not in format ${RECORD_FORMAT} (${issue?.path.join(".")}: ${issue?.message}); ` +
      "if a newer Matchyard wrote it, upgrade this one",
  );
}
