import type { Logger } from "pino";
import { type Clock, sleep } from "../support/clock.ts";
import { deferred } from "../support/deferred.ts";
import { messageOf } from "../support/errors.ts";
import type { FoldedRecord } from "./fold.ts";
import type { Reader } from "./reader.ts";

const RESEND_AFTER_MS = 250;
/** How long after the acknowledgement a record may stay unread before it is taken for lost and sent again. */
const READ_BACK_MS = 2_000;

export interface DeliveryOptions {
  reader: Reader;
  clock: Clock;
  logger: Logger;
  signal: AbortSignal;
}

/**
 * Sends one record, the same bytes as often as it takes, until the reader meets its first copy. Resolves with
 * nothing if that can no longer be known: the reader skipped ahead or met damage, or `signal` aborted.
 */
export async function deliver(
  id: string,
  data: Uint8Array,
  options: DeliveryOptions,
): Promise<FoldedRecord | undefined> {
  const { reader, clock, logger, signal } = options;
  const outcome = deferred<FoldedRecord | undefined>();
  const settled = new AbortController();
  const giveUp = () => outcome.resolve(undefined);
  const unlisten = [
    reader.onRecord.add((record) => record.id === id && outcome.resolve(record)),
    reader.onReload.add(giveUp),
  ];
  signal.addEventListener("abort", giveUp);

  const send = async () => {
    for (let complained = false; !settled.signal.aborted; ) {
      if (reader.damage) return giveUp();
      let pauseMs = RESEND_AFTER_MS;
      try {
        // Never into a log that the reader has not checked since the last break: it may be a damaged one.
        if (reader.current) {
          await reader.log.append(id, data);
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
