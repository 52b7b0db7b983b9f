// The errors of the log. Each class tells its caller whether anything may have been committed, and what is safe next.
import { NEWEST_LEVEL } from "../domain/format.ts";
import { UserError } from "../support/errors.ts";

/** Nothing was committed, and the call is safe to repeat. */
export class UnavailableError extends UserError {}

/** Too many calls are waiting. Nothing was committed. */
export class OverloadedError extends UnavailableError {}

/** Retention dropped records before they were read. A new read starts from a later snapshot. */
export class TrimmedError extends UnavailableError {}

/** A feed ended although nobody stopped it. A new feed may well work. */
export class FeedBrokeError extends Error {}

/** The commit was sent, and may or may not count. */
export class OutcomeUnknownError extends UserError {}

/** The decision does not fit in one record. Nothing was committed. */
export class CommitTooLargeError extends UserError {}

/** A newer release wrote this. It is not damage, so nothing may be mended or discarded. */
export class NewerFormatError extends UnavailableError {}

/** `needs` is the stored field that names the first release to read the format. It is shown only if plausible. */
export function newerFormatError(what: string, format: number, needs: unknown): NewerFormatError {
  const isRelease = typeof needs === "string" && /^\d[\w.+-]{0,40}$/.test(needs);
  return new NewerFormatError(
    `${what} is in format ${format}, newer than the ${NEWEST_LEVEL} that this Matchyard reads; ` +
      `upgrade it to ${isRelease ? `${needs} or later` : "the release that wrote it"}`,
  );
}

/** The log cannot be trusted. Whoever sees this stops deciding and deletes nothing. */
export class LogDamagedError extends UserError {}

/** Damage to the log itself, with the advice to recover. That advice does not fit a damaged archive. */
export const recoverableDamageError = (cause: string): LogDamagedError =>
  new LogDamagedError(`${cause}. Nothing was deleted; run \`matchyard recover\` to go on with the matches running`);
