export type ErrorReason =
  | "Invalid"
  | "Unauthorized"
  | "Forbidden"
  | "NotFound"
  | "Conflict"
  | "Gone"
  | "TooLarge"
  | "Overloaded"
  | "Internal"
  | "LogDamaged"
  | "Unavailable"
  | "OutcomeUnknown"
  | "NoCapacity"
  | "MatchEnded"
  | "BadResponse"
  | "Aborted";

const RETRYABLE: readonly ErrorReason[] = ["Overloaded", "Unavailable", "OutcomeUnknown", "NoCapacity"];

export class MatchyardError extends Error {
  override name = "MatchyardError";
  readonly reason: ErrorReason;
  /** The same call may succeed later. Repeat an allocation with the same key. */
  readonly retryable: boolean;

  constructor(reason: ErrorReason, message: string) {
    super(message);
    this.reason = reason;
    this.retryable = RETRYABLE.includes(reason);
  }
}

export class AllocationError extends MatchyardError {
  override name = "AllocationError";
  /** The idempotency key that was sent. */
  readonly key: string;
  /** A try of this call may hold a server. To get that server, repeat the request with `key`. */
  readonly mayHaveAllocated: boolean;

  constructor({ reason, message }: Pick<MatchyardError, "reason" | "message">, key: string, mayHaveAllocated: boolean) {
    super(reason, mayHaveAllocated ? `${message}; a server may have been taken, so repeat with the same key` : message);
    this.key = key;
    this.mayHaveAllocated = mayHaveAllocated;
  }
}
