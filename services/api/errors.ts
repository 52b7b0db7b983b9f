// Turns any error into the JSON body and HTTP status that the api sends for it.
import { z } from "zod";
import {
  CommitTooLargeError,
  LogDamagedError,
  OutcomeUnknownError,
  OverloadedError,
  UnavailableError,
} from "../../shared/log/errors.ts";
import { UserError } from "../../shared/support/errors.ts";

const HTTP_STATUS = {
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
type FailureReason = keyof typeof HTTP_STATUS;

/** The api's own refusal of a request. Its reason decides the HTTP status. */
export class Refusal extends UserError {
  readonly reason: FailureReason;

  constructor(reason: FailureReason, message: string) {
    super(message);
    this.reason = reason;
  }
}

export const failureSchema = z
  .strictObject({
    code: z.int().describe("The HTTP status."),
    reason: z.enum(Object.keys(HTTP_STATUS) as FailureReason[]),
    message: z.string(),
    retryable: z.boolean().describe("Nothing was changed, and the same call may succeed later."),
  })
  .meta({ id: "Failure" });
export type Failure = z.infer<typeof failureSchema>;

function reasonFor(error: unknown): FailureReason {
  if (error instanceof Refusal) return error.reason;
  if (error instanceof OverloadedError) return "Overloaded";
  if (error instanceof UnavailableError) return "Unavailable";
  if (error instanceof OutcomeUnknownError) return "OutcomeUnknown";
  if (error instanceof CommitTooLargeError) return "TooLarge";
  if (error instanceof LogDamagedError) return "LogDamaged";
  if (error instanceof UserError) return "Invalid";
  // Fastify's own errors carry a status, such as 400 for a malformed URL.
  const { statusCode = 500 } = error as { statusCode?: number };
  return statusCode < 500 ? "Invalid" : "Internal";
}

export function failureOf(error: unknown): Failure {
  const reason = reasonFor(error);
  const message = reason === "Internal" ? "the api failed; its log has the cause" : (error as Error).message;
  const retryable = reason === "Overloaded" || reason === "Unavailable";
  return { code: HTTP_STATUS[reason], reason, message, retryable };
}
