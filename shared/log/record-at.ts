// Reads one record with one request. A feed would fetch megabytes beyond it.
import type { NatsConnection } from "nats";
import { messageOf } from "../support/errors.ts";
import { UnavailableError } from "./errors.ts";
import { managerOf } from "./jetstream.ts";
import type { StoredRecord } from "./log.ts";
import { STREAM } from "./nats-log.ts";

const REQUEST_TIMEOUT_MS = 5_000;

/** A feed gets the stamp as nanoseconds in a float. This rounds in the same way, so the two agree on a record's time. */
function millisecondsOf(stamp: string): number {
  const seconds = Math.floor(Date.parse(stamp) / 1000);
  const [, fraction = ""] = /\.(\d+)/.exec(stamp) ?? [];
  return Math.floor(Number(`${seconds}${fraction.padEnd(9, "0")}`) / 1e6);
}

export async function storedRecordAt(connection: NatsConnection, position: number): Promise<StoredRecord> {
  try {
    const { streams } = await managerOf(connection, REQUEST_TIMEOUT_MS);
    const { timestamp, data } = await streams.getMessage(STREAM, { seq: position });
    return { position, timeMs: millisecondsOf(timestamp), data };
  } catch (error) {
    throw new UnavailableError(`the log did not give the record at position ${position}: ${messageOf(error)}`);
  }
}
