// A stream's records, through a consumer of its own. Not an ordered consumer: that one recovers silently, also onto a
// stream that has lost records or been made anew.
import { setTimeout as delay } from "node:timers/promises";
import {
  AckPolicy,
  type Consumer,
  ConsumerEvents,
  type ConsumerInfo,
  type ConsumerMessages,
  DeliverPolicy,
  ErrorCode,
  type JetStreamManager,
  NatsError,
  nanos,
} from "nats";
import { sleep, systemClock } from "../support/clock.ts";
import { deferred } from "../support/deferred.ts";
import { FeedBrokeError } from "./errors.ts";
import type { StoredRecord } from "./log.ts";
import { readerName } from "./reader-names.ts";

const HEARTBEAT_MS = 1_000;
/** How long NATS keeps the consumer of a reader that died. */
const ABANDONED_AFTER_MS = 30_000;
const PULL_AGAIN_AFTER_MS = 20;
const FIRST_PULL_WITHIN_MS = 2_000;
const ASK_AGAIN_AFTER_MS = 200;
const DELETE_WITHIN_MS = 500;

export interface FeedOptions {
  manager: JetStreamManager;
  stream: string;
  from: number;
  /** How much is fetched ahead of the records that were taken. */
  pullBytes: number;
  clustered: boolean;
  /** Ends the feed. */
  signal: AbortSignal;
  /** Breaks it. */
  disconnected: AbortSignal;
}

/**
 * A cluster puts a consumer on a server of its own choice, and for minutes may choose one that is dead. Then nothing
 * answers. So while the first request is open, more are made, and the first consumer to answer is kept.
 */
async function addConsumer(options: FeedOptions, stopped: AbortSignal): Promise<ConsumerInfo> {
  const { manager, stream, from, clustered } = options;
  const outcome = deferred<ConsumerInfo>();
  const settled = new AbortController();

  async function ask(): Promise<void> {
    const name = readerName();
    try {
      const info = await manager.consumers.add(stream, {
        name,
        deliver_policy: DeliverPolicy.StartSequence,
        opt_start_seq: from,
        ack_policy: AckPolicy.None,
        inactive_threshold: nanos(ABANDONED_AFTER_MS),
        mem_storage: true,
        num_replicas: 1,
      });
      const isFirst = !settled.signal.aborted;
      outcome.resolve(info);
      if (isFirst) return;
    } catch (error) {
      outcome.reject(error);
    } finally {
      settled.abort();
    }
    // One that waits for a dead server would stay on the cluster's books until that returns.
    await manager.consumers.delete(stream, name).catch(() => {});
  }

  do {
    void ask();
    await Promise.race([outcome.promise, sleep(systemClock, ASK_AGAIN_AFTER_MS, settled.signal)]);
  } while (clustered && !settled.signal.aborted && !stopped.aborted);
  return outcome.promise;
}

async function stopWhenSilent(messages: ConsumerMessages): Promise<void> {
  for await (const { type } of await messages.status()) if (type === ConsumerEvents.HeartbeatsMissed) messages.stop();
}

/** Ends when `stopped` aborts or the consumer falls silent. */
async function* pull(consumer: Consumer, options: FeedOptions, stopped: AbortSignal): AsyncIterable<StoredRecord> {
  const startedMs = systemClock.monotonic();
  let delivered = 0;
  while (!stopped.aborted) {
    // The client pulls again only as records are taken, so a slow reader holds about one pull.
    const messages = await consumer.consume({
      max_bytes: options.pullBytes,
      idle_heartbeat: HEARTBEAT_MS,
      abort_on_missing_resource: true,
    });
    const stop = () => messages.stop();
    stopped.addEventListener("abort", stop);
    void stopWhenSilent(messages);
    try {
      if (stopped.aborted) return;
      for await (const { info, data } of messages) {
        if (stopped.aborted) return;
        if (info.deliverySequence !== ++delivered) throw new FeedBrokeError("a record was lost on its way from NATS");
        // The feed may come from a replica that is catching up, which starts at its own end if that is earlier.
        if (info.streamSequence < options.from) continue;
        yield { position: info.streamSequence, timeMs: Math.floor(info.timestampNanos / 1e6), data };
      }
      return;
    } catch (error) {
      if (!(error instanceof NatsError)) throw error;
      // The server that we talk to can hear of a new consumer later than we do, and says "no responders" until then.
      const isNew = delivered === 0 && systemClock.monotonic() - startedMs < FIRST_PULL_WITHIN_MS;
      if (!isNew || error.code !== ErrorCode.NoResponders) {
        throw new FeedBrokeError(`the feed from NATS broke: ${error.message}`);
      }
    } finally {
      stop();
      stopped.removeEventListener("abort", stop);
    }
    await sleep(systemClock, PULL_AGAIN_AFTER_MS, stopped);
  }
}

export async function* natsFeed(options: FeedOptions): AsyncIterable<StoredRecord> {
  const { manager, signal, disconnected } = options;
  const stopping = new AbortController();
  const stop = () => stopping.abort();
  // Not `AbortSignal.any`, of which Node 20 keeps a trace for as long as its sources live.
  for (const cause of [signal, disconnected]) cause.addEventListener("abort", stop);
  let consumer: Consumer | undefined;
  try {
    if (signal.aborted) return;
    consumer = manager.jetstream().consumers.getPullConsumerFor(await addConsumer(options, stopping.signal));
    yield* pull(consumer, options, stopping.signal);
    if (!signal.aborted) throw new FeedBrokeError("the feed from NATS broke");
  } finally {
    for (const cause of [signal, disconnected]) cause.removeEventListener("abort", stop);
    // Best effort: NATS drops it by itself once it is abandoned.
    const deleted = consumer?.delete().catch(() => {});
    // Whoever stops a feed may close the connection next.
    if (signal.aborted) await Promise.race([deleted, delay(DELETE_WITHIN_MS, undefined, { ref: false })]);
  }
}
