// Gets one record into the log: it is sent and resent until the reader has read it back.
import type { Logger } from "pino";
import { deferred } from "../support/async.ts";
import { type Clock, sleep } from "../support/clock.ts";
import { messageOf } from "../support/errors.ts";
import type { FoldedRecord } from "./fold.ts";
import { MAX_CLOCK_SKEW_MS, RECORD_EXPIRES_MS } from "./log-time.ts";
import type { Reader } from "./reader.ts";

const RESEND_AFTER_MS = 250;
/** How long after the acknowledgement a record may stay unread before it is taken for lost and sent again. */
const READ_BACK_MS = 2_000;

/** This long after the first send, every further copy has expired, however the clocks differ within their limit. */
const COPIES_EXPIRE_MS = RECORD_EXPIRES_MS + 2 * MAX_CLOCK_SKEW_MS;

export interface DeliveryOptions {
  /** Once no call waits for the record, this returns an empty one to send in its place. */
  withdrawal(): Uint8Array | undefined;
  reader: Reader;
  clock: Clock;
  logger: Logger;
  signal: AbortSignal;
}

/**
 * Sends one record, with the same bytes as often as it takes, and resolves with its first copy as the reader folded
 * it. Resolves with undefined if that can no longer be known: the reader skipped ahead or stopped, or `signal` aborted.
 *
 * A withdrawal has the same id, so NATS stores whichever of the two reaches it first and drops the other.
 */
export async function deliver(
  id: string,
  data: Uint8Array,
  options: DeliveryOptions,
): Promise<FoldedRecord | undefined> {
  const { reader, clock, logger, signal, withdrawal } = options;
  const readBack = deferred<FoldedRecord | undefined>();
  const settled = new AbortController();
  const giveUp = () => readBack.resolve(undefined);
  const startedMs = clock.monotonic();
  let sendCount = 0;
  let expiredCopy: FoldedRecord | undefined;
  // A wrong stamp can void one copy while another is still on its way, and that one may count.
  const anotherCopyMayCount = () => sendCount > 1 && clock.monotonic() - startedMs < COPIES_EXPIRE_MS && !withdrawal();
  const subscriptions = [
    reader.onRecord.add((record) => {
      if (record.id !== id) return;
      if (record.expired && anotherCopyMayCount()) expiredCopy = record;
      else readBack.resolve(record);
    }),
    reader.onReload.add(giveUp),
  ];
  signal.addEventListener("abort", giveUp);

  const sendUntilSettled = async () => {
    let hasWarned = false;
    while (!settled.signal.aborted) {
      if (reader.failure) return giveUp();
      if (expiredCopy && !anotherCopyMayCount()) return readBack.resolve(expiredCopy);
      let pauseMs = RESEND_AFTER_MS;
      try {
        // A log that the reader has not checked since its feed last broke may be a damaged one, so nothing goes there.
        if (reader.current && !expiredCopy) {
          sendCount += 1;
          await reader.log.append(id, withdrawal() ?? data);
          pauseMs = READ_BACK_MS;
        }
      } catch (error) {
        if (!hasWarned) logger.warn({ record: id, cause: messageOf(error) }, "record not acknowledged; resending");
        hasWarned = true;
      }
      await sleep(clock, pauseMs, settled.signal);
    }
  };
  void sendUntilSettled();

  try {
    return await readBack.promise;
  } finally {
    // The reason is given because the default one costs a stack trace for every record.
    settled.abort("settled");
    for (const unsubscribe of subscriptions) unsubscribe();
    signal.removeEventListener("abort", giveUp);
  }
}
