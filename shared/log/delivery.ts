import type { Logger } from "pino";
import { type Clock, sleep } from "../support/clock.ts";
import { deferred } from "../support/deferred.ts";
import { messageOf } from "../support/errors.ts";
import type { FoldedRecord } from "./fold.ts";
import { MAX_CLOCK_SKEW_MS, RECORD_EXPIRES_MS } from "./log-time.ts";
import type { Reader } from "./reader.ts";

const RESEND_AFTER_MS = 250;
/** How long after the acknowledgement a record may stay unread before it is taken for lost and sent again. */
const READ_BACK_MS = 2_000;

/** By then, any further copy has expired, however the clocks differ within their limit. */
const COPIES_EXPIRE_MS = RECORD_EXPIRES_MS + 2 * MAX_CLOCK_SKEW_MS;

export interface DeliveryOptions {
  /** An empty record to send instead, once no call waits for this one. */
  withdrawal(): Uint8Array | undefined;
  reader: Reader;
  clock: Clock;
  logger: Logger;
  signal: AbortSignal;
}

/**
 * Sends one record, the same bytes as often as it takes, until the reader meets its first copy. Resolves with
 * nothing if that can no longer be known: the reader skipped ahead or stopped, or `signal` aborted.
 *
 * A withdrawal has the same id, so NATS stores whichever of the two reaches it first and drops the other.
 */
export async function deliver(
  id: string,
  data: Uint8Array,
  options: DeliveryOptions,
): Promise<FoldedRecord | undefined> {
  const { reader, clock, logger, signal, withdrawal } = options;
  const outcome = deferred<FoldedRecord | undefined>();
  const settled = new AbortController();
  const giveUp = () => outcome.resolve(undefined);
  const beganMs = clock.monotonic();
  let sends = 0;
  let expiredCopy: FoldedRecord | undefined;
  // A copy that a wrong stamp made void says nothing of another that is still on its way, and that one may count.
  const anotherMayCount = () => sends > 1 && clock.monotonic() - beganMs < COPIES_EXPIRE_MS && !withdrawal();
  const unlisten = [
    reader.onRecord.add((record) => {
      if (record.id !== id) return;
      if (record.expired && anotherMayCount()) expiredCopy = record;
      else outcome.resolve(record);
    }),
    reader.onReload.add(giveUp),
  ];
  signal.addEventListener("abort", giveUp);

  const send = async () => {
    for (let complained = false; !settled.signal.aborted; ) {
      if (reader.failure) return giveUp();
      if (expiredCopy && !anotherMayCount()) return outcome.resolve(expiredCopy);
      let pauseMs = RESEND_AFTER_MS;
      try {
        // Never into a log that the reader has not checked since the last break: it may be a damaged one.
        if (reader.current && !expiredCopy) {
          sends += 1;
          await reader.log.append(id, withdrawal() ?? data);
          pauseMs = READ_BACK_MS;
        }
      } catch (error) {
        if (!complained) logger.warn({ record: id, cause: messageOf(error) }, "record not acknowledged; resending");
        complained = true;
      }
      await sleep(clock, pauseMs, settled.signal);
    }
  };
  void send();

  try {
    return await outcome.promise;
  } finally {
    // With a reason of its own, because the default one costs a stack trace for every record.
    settled.abort("settled");
    for (const stop of unlisten) stop();
    signal.removeEventListener("abort", giveUp);
  }
}
