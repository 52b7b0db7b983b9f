// Finds out how many bytes NATS can hold for us, and measures how many it holds.
import { type JetStreamManager, NatsError, type StreamInfo } from "nats";
import { Bucket, MATCH_BUCKET } from "../../shared/log/bucket.ts";
import { apiErrorCode, managerOf, STREAM_NOT_FOUND } from "../../shared/log/jetstream.ts";
import { STREAM } from "../../shared/log/nats-log.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { budgetFor, type StoreUsage, totalBytes } from "./rules/budget.ts";

const REQUEST_TIMEOUT_MS = 2_000;
const LIMIT_READ_EVERY_MS = 30_000;

export const PROBE_STREAM = "MATCHYARD_PROBE";
/** A server that takes this much has been given no real limit. */
const LARGEST_PROBE_BYTES = 16 * 2 ** 40;
const SMALLEST_PROBE_BYTES = 2 ** 20;
const PROBE_STEP = 0.8;

/** NATS writes "no limit" as -1. */
const asLimit = (bytes: number): number => (bytes > 0 ? bytes : Infinity);

/** The limits that NATS tells a client: the account's, and the stream's own. Infinity if there is none. */
export async function statedLimit(manager: JetStreamManager): Promise<number> {
  const [{ config }, { limits, tiers }] = await Promise.all([manager.streams.info(STREAM), manager.getAccountInfo()]);
  const tier = Object.entries(tiers ?? {}).find(([name]) => name === `R${config.num_replicas}`)?.[1];
  // A tier's limit is for one copy, and an account's for all copies together.
  const accountBytes = tier ? tier.limits.max_storage : limits.max_storage / config.num_replicas;
  return Math.min(asLimit(accountBytes), asLimit(config.max_bytes));
}

async function removeProbe({ streams }: JetStreamManager): Promise<void> {
  await streams.delete(PROBE_STREAM).catch((error: unknown) => {
    if (apiErrorCode(error) !== STREAM_NOT_FOUND) throw error;
  });
}

/** Makes an empty stream that may grow to `bytes`, and deletes it. Returns undefined if no server has the room. */
async function tryReserve(manager: JetStreamManager, bytes: number): Promise<StreamInfo | undefined> {
  try {
    const probe = await manager.streams.add({ name: PROBE_STREAM, max_bytes: bytes });
    await removeProbe(manager);
    return probe;
  } catch (error) {
    if (error instanceof NatsError && error.api_error?.description.includes("insufficient storage")) return undefined;
    throw error;
  }
}

/**
 * A server does not tell its `max_file_store`, but it refuses a stream that could outgrow it. So this asks for ever
 * smaller empty streams, and deletes the first that it gets. Infinity if the server has no real limit.
 */
export async function probedLimit(manager: JetStreamManager, usedBytes: number): Promise<number> {
  // An archivist that was killed may have left a probe behind, and its reserved room would distort the result.
  await removeProbe(manager);
  for (let bytes = LARGEST_PROBE_BYTES; bytes >= SMALLEST_PROBE_BYTES; bytes = Math.floor(bytes * PROBE_STEP)) {
    const probe = await tryReserve(manager, bytes);
    if (!probe) continue;
    if (bytes === LARGEST_PROBE_BYTES) return Infinity;
    // A lone server compares the request with its limit, and one of a cluster with the room that it has left.
    const { cluster } = await manager.streams.info(STREAM);
    const holders = cluster?.name ? [cluster.leader, ...(cluster.replicas ?? []).map(({ name }) => name)] : [];
    return holders.includes(probe.cluster?.leader) ? bytes + usedBytes : bytes;
  }
  throw new Error("NATS has no room for another stream");
}

/** What the log, its snapshots and the match index may take, and what they do take. */
export class Budget {
  /** As of the last measurement. */
  usage: StoreUsage | undefined;
  /** The sum of the log's growth between measurements. Trims do not lower it. */
  writtenBytes = 0;
  readonly #context: ServiceContext;
  readonly #bucket: Bucket;
  readonly #matchIndex: Bucket;
  #statedBytes = Infinity;
  #probedBytes: number | undefined;
  #limitReadMs = -Infinity;
  #loggedBytes: number | undefined;

  constructor(context: ServiceContext) {
    this.#context = context;
    this.#bucket = new Bucket(context.nats);
    this.#matchIndex = new Bucket(context.nats, { name: MATCH_BUCKET });
  }

  /** The budget, or Infinity if there is none. */
  get bytes(): number {
    const { settings } = this.#context;
    const serverBytes = settings["nats.storeBytes"] || (this.#probedBytes ?? Infinity);
    return budgetFor(settings["archivist.retentionBytes"], Math.min(serverBytes, this.#statedBytes));
  }

  #manager(): Promise<JetStreamManager> {
    return managerOf(this.#context.nats, REQUEST_TIMEOUT_MS);
  }

  async measure(): Promise<StoreUsage> {
    const { streams } = await this.#manager();
    const [{ state }, snapshotBytes, matchIndexBytes] = await Promise.all([
      streams.info(STREAM),
      this.#bucket.bytes(),
      this.#matchIndex.bytes(),
    ]);
    if (this.usage) this.writtenBytes += Math.max(0, state.bytes - this.usage.logBytes);
    this.usage = { logBytes: state.bytes, snapshotBytes, matchIndexBytes };
    return this.usage;
  }

  /** If NATS does not answer, the limit stays as it was, and the rest of the archivist's work goes on. */
  async readLimit(): Promise<void> {
    const { settings, clock, logger } = this.#context;
    if (clock.monotonic() - this.#limitReadMs < LIMIT_READ_EVERY_MS) return;
    let cause: string | undefined;
    try {
      const manager = await this.#manager();
      this.#statedBytes = await statedLimit(manager);
      if (!settings["nats.storeBytes"] && !settings["archivist.retentionBytes"]) {
        this.#probedBytes ??= await probedLimit(manager, totalBytes(await this.measure()));
      }
    } catch (error) {
      cause = messageOf(error);
    }
    this.#limitReadMs = clock.monotonic();
    const { bytes } = this;
    if (this.#loggedBytes === bytes) return;
    this.#loggedBytes = bytes;
    if (bytes < Infinity) logger.info({ bytes }, "keeping the log and its snapshots within a budget");
    else logger.warn({ cause }, "the limit of NATS's storage is unknown, so the log may fill it; set nats.storeBytes");
  }
}
