// Follows a stream's records through a consumer of its own. The client's ordered consumer is not used, because it
// recovers silently, even onto a stream that has lost records or been made anew.
import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import {
  AckPolicy,
  type ConsumeOptions,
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
import { NEWEST_LEVEL } from "../domain/format.ts";
import { sleep, systemClock } from "../support/clock.ts";
import { FeedBrokeError } from "./errors.ts";
import type { StoredRecord } from "./log.ts";

const HEARTBEAT_MS = 1_000;
/**
 * The client asks for 100 records, and tops that up with a further pull when this many are left. Each pull that waits
 * has heartbeats of its own, and is renewed for as long as the log is quiet. The default of 75 leaves up to four.
 */
const PULL_AGAIN_AT_RECORDS = 50;
/** How long NATS keeps the consumer of a reader that died. */
const ABANDONED_AFTER_MS = 30_000;
const PULL_AGAIN_AFTER_MS = 20;
const FIRST_PULL_WITHIN_MS = 2_000;
/** Longer than an election, which takes 4 to 9 s. */
const CONSUMER_WITHIN_MS = 15_000;
const RETRY_STEP_MS = 150;
const LONGEST_RETRY_MS = 750;
const DELETE_WITHIN_MS = 500;

export interface FeedOptions {
  manager: JetStreamManager;
  stream: string;
  from: number;
  /** How much is fetched ahead of the records that were taken. */
  pullBytes: number;
  /** If given, this many records are fetched ahead instead. The client takes only one of the two limits. */
  pullRecords?: number | undefined;
  clustered: boolean;
  /** Ends the feed without an error. */
  signal: AbortSignal;
  /** Ends the feed with an error. */
  broken: AbortSignal;
}

const CONSUMER_NAME = /^reader-(?:l([1-9]\d*)-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** The name says which format level this release reads, so that the level is not raised while an older one runs. */
export const newConsumerName = (): string => `reader-l${NEWEST_LEVEL}-${randomUUID()}`;

/** Returns undefined for a consumer that is not Matchyard's. Release 0.1.0, which reads level 1, names no level. */
export function levelOfConsumer(name: string): number | undefined {
  const match = CONSUMER_NAME.exec(name);
  return match ? Number(match[1] ?? 1) : undefined;
}

/** Whether NATS gave no answer, or said that it cannot serve just now. */
const isTransient = (error: unknown): boolean =>
  error instanceof NatsError &&
  (error.code === ErrorCode.Timeout || error.code === ErrorCode.NoResponders || error.api_error?.code === 503);

/**
 * A cluster puts a consumer on a server of its own choice, and may choose one that is dead: 2.10 does for minutes. Then
 * nothing answers, as during an election. So more consumers are requested meanwhile, and the first to answer is kept.
 */
async function addConsumer(options: FeedOptions, stopped: AbortSignal): Promise<ConsumerInfo> {
  const { manager, stream, from, clustered } = options;
  const settled = new AbortController();
  let kept: ConsumerInfo | undefined;
  let failure: unknown = new Error("NATS made no consumer in time");

  async function requestConsumer(): Promise<void> {
    const name = newConsumerName();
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
      if (!settled.signal.aborted) {
        kept = info;
        return settled.abort();
      }
    } catch (error) {
      failure = error;
      if (!clustered || !isTransient(error)) return settled.abort();
    }
    // Nobody will use this consumer. If it waits for a dead server, the cluster would keep it until that returns.
    await manager.consumers.delete(stream, name).catch(() => {});
  }

  const settle = () => settled.abort();
  stopped.addEventListener("abort", settle);
  const cancelTimer = systemClock.after(CONSUMER_WITHIN_MS, settle);
  // The pauses grow, so as not to burden a cluster that is only busy.
  for (let attempt = 1; !settled.signal.aborted; attempt++) {
    void requestConsumer();
    const waitMs = clustered ? Math.min(attempt * RETRY_STEP_MS, LONGEST_RETRY_MS) : Infinity;
    await sleep(systemClock, waitMs, settled.signal);
  }
  cancelTimer();
  if (!kept) throw failure;
  return kept;
}

async function stopWhenSilent(messages: ConsumerMessages): Promise<void> {
  for await (const { type } of await messages.status()) {
    if (type === ConsumerEvents.HeartbeatsMissed) messages.stop();
  }
}

function pullLimits({ pullBytes, pullRecords }: FeedOptions): ConsumeOptions {
  if (pullRecords) return { max_messages: pullRecords, threshold_messages: pullRecords / 2 };
  return { max_bytes: pullBytes, threshold_messages: PULL_AGAIN_AT_RECORDS };
}

/** Ends when `stopped` aborts or the consumer falls silent. */
async function* pull(consumer: Consumer, options: FeedOptions, stopped: AbortSignal): AsyncIterable<StoredRecord> {
  const startedMs = systemClock.monotonic();
  let delivered = 0;
  while (!stopped.aborted) {
    // The client pulls again only as records are taken, so a slow reader holds about one pull.
    const messages = await consumer.consume({
      ...pullLimits(options),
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
        delivered += 1;
        if (info.deliverySequence !== delivered) throw new FeedBrokeError("a record was lost on its way from NATS");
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
  const { manager, signal, broken } = options;
  const stopping = new AbortController();
  const stop = () => stopping.abort();
  // `AbortSignal.any` would leak here: Node 20 keeps a trace of each such signal for as long as its sources live.
  for (const cause of [signal, broken]) cause.addEventListener("abort", stop);
  let consumer: Consumer | undefined;
  try {
    if (signal.aborted) return;
    const info = await addConsumer(options, stopping.signal);
    consumer = manager.jetstream().consumers.getPullConsumerFor(info);
    yield* pull(consumer, options, stopping.signal);
    throw new FeedBrokeError("the feed from NATS broke");
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    for (const cause of [signal, broken]) cause.removeEventListener("abort", stop);
    // The deletion may fail, since NATS drops an abandoned consumer by itself.
    const deleted = consumer?.delete().catch(() => {});
    // Whoever stops a feed may close the connection next, so the deletion gets a moment to finish.
    if (signal.aborted) await Promise.race([deleted, delay(DELETE_WITHIN_MS, undefined, { ref: false })]);
  }
}
