// What the checks of records and of snapshots have in common.
import { z } from "zod";
import { isRecord } from "../support/json.ts";
import { LogDamagedError, NewerFormatError } from "./errors.ts";

/** Returns a fast check of the schema. It is compiled at first use, and it makes no copy of the value. */
export function compileCheck<Value>(schema: z.ZodType<Value>): (value: unknown) => value is Value {
  let compiled: z.ZodType<Value> | undefined;
  return (value): value is Value => {
    compiled ??= z.compile(schema);
    return z.validate(compiled, value);
  };
}

/** Whether the issue is only a field, an event type or an enum value that this release does not know. */
function isAddition(issue: z.core.$ZodIssue): boolean {
  if (issue.code === "unrecognized_keys") return true;
  if (issue.code === "invalid_value") return typeof issue.input === "string";
  if (issue.code !== "invalid_union") return false;
  if (issue.discriminator) return isRecord(issue.input) && typeof issue.input[issue.discriminator] === "string";
  return issue.errors.some((issues) => issues.every(isAddition));
}

/** `what` is the subject of the message, such as "the record at position 7". */
export const unknownContentError = (what: string, detail: string): NewerFormatError =>
  new NewerFormatError(
    `${what} holds something that only a newer Matchyard knows (${detail}); upgrade to the release that wrote it`,
  );

/**
 * Explains why a stored value failed its check. If it is sound but for additions, a newer release wrote it. Anything
 * else is damage.
 */
export function invalidValueError(what: string, schema: z.ZodType, value: unknown): Error {
  const issues = schema.safeParse(value, { reportInput: true }).error?.issues ?? [];
  const damage = issues.find((issue) => !isAddition(issue));
  const { path = [], message } = damage ?? issues[0] ?? {};
  const detail = `${path.join(".")}: ${message}`;
  if (damage) return new LogDamagedError(`${what} is malformed (${detail})`);
  return unknownContentError(what, detail);
}
