// Small helpers for JetStream's API, which all that talks to NATS shares.
import { type JetStreamManager, millis, type NatsConnection, NatsError, type StreamInfo } from "nats";

/** Error codes of JetStream's API. */
export const CONSUMER_NOT_FOUND = 10014;
export const TOO_MANY_STREAMS = 10027;
export const MESSAGE_NOT_FOUND = 10037;
export const STREAM_NAME_IN_USE = 10058;
export const STREAM_NOT_FOUND = 10059;

export const apiErrorCode = (error: unknown): number | undefined =>
  error instanceof NatsError ? error.api_error?.err_code : undefined;

/** Sends no request itself, so it also works while NATS is away. */
export const managerOf = (connection: NatsConnection, timeoutMs: number): Promise<JetStreamManager> =>
  connection.jetstreamManager({ timeout: timeoutMs, checkAPI: false });

/** Returns undefined only if NATS says that the stream does not exist. */
export async function findStream(manager: JetStreamManager, name: string): Promise<StreamInfo | undefined> {
  try {
    return await manager.streams.info(name);
  } catch (error) {
    if (apiErrorCode(error) === STREAM_NOT_FOUND) return undefined;
    throw error;
  }
}

/** Without a leader any replica answers, however far behind it is, so the answer cannot be trusted. */
export const lacksLeader = ({ cluster }: StreamInfo): boolean => Boolean(cluster && !cluster.leader);

/** Followers answer their leader every second, and elect another after 4 s without it at the earliest. */
export const LEADER_TRUSTED_MS = 3_000;

/** How long before it gave this answer the stream's leader was last in touch with a majority, itself included. */
export function majorityHeardAgoMs({ cluster, config }: StreamInfo): number {
  if (!cluster) return 0;
  if (!cluster.leader) return Infinity;
  const followersNeeded = Math.floor(config.num_replicas / 2);
  if (followersNeeded === 0) return 0;
  // NATS reports `active: 0` both for "just now" and for "never". Only in the first case is the follower current.
  const silencesMs = (cluster.replicas ?? []).map(({ active, current }) =>
    active || current ? millis(active) : Infinity,
  );
  silencesMs.sort((a, b) => a - b);
  return silencesMs[followersNeeded - 1] ?? Infinity;
}
