import { z } from "zod";
import {
  CommitTooLargeError,
  LogDamagedError,
  OutcomeUnknownError,
  OverloadedError,
  UnavailableError,
} from "../../shared/log/errors.ts";
import { UserError } from "../../shared/support/errors.ts";

const STATUS = {
  Invalid: 400,
  Unauthorized: 401,
  Forbidden: 403,
  NotFound: 404,
  Conflict: 409,
  Gone: 410,
  TooLarge: 413,
  Overloaded: 429,
  Internal: 500,
  LogDamaged: 500,
  Unavailable: 503,
  OutcomeUnknown: 504,
} as const;
type Reason = keyof typeof STATUS;

export class Refusal extends UserError {
  readonly reason: Reason;

  constructor(reason: Reason, message: string) {
    super(message);
    this.reason = reason;
  }
}

export const failureSchema = z
  .strictObject({
    code: z.int().describe("The HTTP status."),
    reason: z.enum(Object.keys(STATUS) as Reason[]),
    message: z.string(),
    retryable: z.boolean().describe("Nothing was changed, and the same call may succeed later."),
  })
  .meta({ id: "Failure" });
export type Failure = z.infer<typeof failureSchema>;

function reasonFor(error: unknown): Reason {
  if (error instanceof Refusal) return error.reason;
  if (error instanceof OverloadedError) return "Overloaded";
  if (error instanceof UnavailableError) return "Unavailable";
  if (error instanceof OutcomeUnknownError) return "OutcomeUnknown";
  if (error instanceof CommitTooLargeError) return "TooLarge";
  if (error instanceof LogDamagedError) return "LogDamaged";
  if (error instanceof UserError) return "Invalid";
  // Fastify's own refusals.
  const { statusCode = 500 } = error as { statusCode?: number };
  return statusCode < 500 ? "Invalid" : "Internal";
}

export function failureOf(error: unknown): Failure {
  const reason = reasonFor(error);
  const message = reason === "Internal" ? "the api failed; its log has the cause" : (error as Error).message;
  return { code: STATUS[reason], reason, message, retryable: reason === "Overloaded" || reason === "Unavailable" };
}
