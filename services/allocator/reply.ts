// What the allocator answers, whichever protocol carries it.
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { AllocationOptions } from "../../shared/agones/allocation-options.ts";
import { CLUSTER_ANNOTATION, MATCH_ENDED_ANNOTATION } from "../../shared/agones/names.ts";
import type { AllocatedServer } from "../../shared/domain/entities.ts";
import { publicAddress, statusAddresses, statusPorts } from "../../shared/domain/game-server.ts";
import type { AllocationResponseSchema } from "../../shared/protos/generated/allocation_pb.ts";
import { mapValues } from "../../shared/support/records.ts";

/** The `source` of a reply that this cluster made. */
const LOCAL_SOURCE = "local";

export type Reply = MessageInitShape<typeof AllocationResponseSchema>;

export const replyFor = (server: AllocatedServer): Reply => ({
  gameServerName: server.name,
  ports: statusPorts(server),
  address: publicAddress(server),
  nodeName: server.placement?.nodeName,
  source: LOCAL_SOURCE,
  metadata: { labels: server.labels, annotations: server.annotations },
  addresses: statusAddresses(server),
  counters: mapValues(server.counters ?? {}, ({ count, capacity }) => ({
    count: BigInt(count),
    capacity: BigInt(capacity),
  })),
  lists: mapValues(server.lists ?? {}, ({ values, capacity }) => ({ values, capacity: BigInt(capacity) })),
});

/** Keeps only the labels and annotations that the caller asked for, and adds the name of the server's cluster. */
export function withRequestedMetadata(reply: Reply, options: AllocationOptions, clusterName: string): Reply {
  const { metadataPrefixes } = options;
  const keepRequested = (all: Record<string, string> = {}) => {
    if (!metadataPrefixes) return all;
    const isRequested = (key: string) =>
      key === MATCH_ENDED_ANNOTATION || metadataPrefixes.some((prefix) => key.startsWith(prefix));
    return Object.fromEntries(Object.entries(all).filter(([key]) => isRequested(key)));
  };
  const { labels, annotations } = reply.metadata ?? {};
  // A reply from another cluster carries that cluster's name already.
  const cluster = reply.source === LOCAL_SOURCE ? clusterName : (annotations?.[CLUSTER_ANNOTATION] ?? "");
  const metadata = {
    labels: keepRequested(labels),
    annotations: { ...keepRequested(annotations), [CLUSTER_ANNOTATION]: cluster },
  };
  return { ...reply, $typeName: undefined, metadata };
}
