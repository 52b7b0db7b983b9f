import { millis, type StreamInfo } from "nats";

/** Followers answer their leader every second, and elect another after 4 s without it at the earliest. */
export const LEADER_TRUSTED_MS = 3_000;

/** How long before it gave `info` the stream's leader was last in touch with a majority, itself included. */
export function majorityHeardAgoMs({ cluster, config }: StreamInfo): number {
  if (!cluster) return 0;
  if (!cluster.leader) return Infinity;
  const followersNeeded = Math.floor(config.num_replicas / 2);
  if (followersNeeded === 0) return 0;
  // To NATS, 0 means both "just now" and "never".
  const silences = (cluster.replicas ?? []).map(({ active, current }) =>
    active || current ? millis(active) : Infinity,
  );
  return silences.sort((a, b) => a - b)[followersNeeded - 1] ?? Infinity;
}
