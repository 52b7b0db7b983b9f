// The errors that a caller is told of, with their gRPC codes and HTTP statuses.
import { CommitTooLargeError, LogDamagedError, OutcomeUnknownError, UnavailableError } from "../log/errors.ts";
import { messageOf, UserError } from "../support/errors.ts";

/** gRPC's status codes, which REST error bodies carry too. */
export const Code = {
  Cancelled: 1,
  Unknown: 2,
  InvalidArgument: 3,
  DeadlineExceeded: 4,
  NotFound: 5,
  AlreadyExists: 6,
  PermissionDenied: 7,
  ResourceExhausted: 8,
  FailedPrecondition: 9,
  Aborted: 10,
  OutOfRange: 11,
  Unimplemented: 12,
  Internal: 13,
  Unavailable: 14,
  DataLoss: 15,
  Unauthenticated: 16,
  /** Not one of gRPC's: Agones's allocator reports a failed validation with Kubernetes's HTTP status. */
  Invalid: 422,
} as const;

const HTTP_STATUS: Readonly<Record<number, number>> = {
  [Code.Cancelled]: 499,
  [Code.InvalidArgument]: 400,
  [Code.DeadlineExceeded]: 504,
  [Code.NotFound]: 404,
  [Code.AlreadyExists]: 409,
  [Code.PermissionDenied]: 403,
  [Code.ResourceExhausted]: 429,
  [Code.FailedPrecondition]: 400,
  [Code.Aborted]: 409,
  [Code.OutOfRange]: 400,
  [Code.Unimplemented]: 501,
  [Code.Unavailable]: 503,
  [Code.Unauthenticated]: 401,
};

/** gRPC sends the message percent-encoded in a header, and clients refuse headers beyond 8 KiB. */
const MAX_MESSAGE_BYTES = 2_000;

/** A refusal that reaches the caller over gRPC or REST. */
export class RpcError extends UserError {
  readonly code: number;
  readonly httpStatus: number;

  constructor(code: number, message: string, httpStatus = HTTP_STATUS[code] ?? 500) {
    // Converting to bytes and back also replaces a lone surrogate, which could not be percent-encoded.
    super(Buffer.from(message).toString("utf8", 0, MAX_MESSAGE_BYTES));
    this.code = code;
    this.httpStatus = httpStatus;
  }
}

function codeOf(error: unknown): number {
  // Overload is not RESOURCE_EXHAUSTED, which a matchmaker would take for "no server is free".
  if (error instanceof UnavailableError || error instanceof LogDamagedError) return Code.Unavailable;
  // DEADLINE_EXCEEDED is the only code by which gRPC says that a failed call may still have taken effect.
  if (error instanceof OutcomeUnknownError) return Code.DeadlineExceeded;
  if (error instanceof CommitTooLargeError) return Code.InvalidArgument;
  return error instanceof UserError ? Code.Unknown : Code.Internal;
}

/** Anything but a `UserError` is a bug, and becomes INTERNAL. */
export const toRpcError = (error: unknown): RpcError =>
  error instanceof RpcError ? error : new RpcError(codeOf(error), messageOf(error));
