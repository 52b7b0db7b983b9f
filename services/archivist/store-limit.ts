// How many bytes one NATS server can hold for us.
import { type JetStreamManager, NatsError, type StreamInfo } from "nats";
import { apiCode, STREAM, STREAM_NOT_FOUND } from "../../shared/log/nats-log.ts";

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
    if (apiCode(error) !== STREAM_NOT_FOUND) throw error;
  });
}

/** Nothing if no server has that much room. */
async function reserve(manager: JetStreamManager, bytes: number): Promise<StreamInfo | undefined> {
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
  // An archivist that was killed may have left one, whose room would be missing.
  await removeProbe(manager);
  for (let bytes = LARGEST_PROBE_BYTES; bytes >= SMALLEST_PROBE_BYTES; bytes = Math.floor(bytes * PROBE_STEP)) {
    const probe = await reserve(manager, bytes);
    if (!probe) continue;
    if (bytes === LARGEST_PROBE_BYTES) return Infinity;
    // A lone server compares the request with its limit, and one of a cluster with the room that it has left.
    const { cluster } = await manager.streams.info(STREAM);
    const holders = cluster?.name ? [cluster.leader, ...(cluster.replicas ?? []).map(({ name }) => name)] : [];
    return holders.includes(probe.cluster?.leader) ? bytes + usedBytes : bytes;
  }
  throw new Error("NATS has no room for another stream");
}
