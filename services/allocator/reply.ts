import type { MessageInitShape } from "@bufbuild/protobuf";
import type { AllocationOptions } from "../../shared/agones/allocation-options.ts";
import { CLUSTER_ANNOTATION, MATCH_ENDED_ANNOTATION } from "../../shared/agones/names.ts";
import type { AllocatedServer } from "../../shared/domain/entities.ts";
import { publicAddress, statusAddresses, statusPorts } from "../../shared/domain/game-server.ts";
import type { AllocationResponseSchema } from "../../shared/protos/generated/allocation_pb.ts";
import { mapValues } from "../../shared/support/records.ts";

const LOCAL = "local";

export type Reply = MessageInitShape<typeof AllocationResponseSchema>;

export const replyFor = (server: AllocatedServer): Reply => ({
  gameServerName: server.name,
  ports: statusPorts(server),
  address: publicAddress(server),
  nodeName: server.placement?.nodeName,
  source: LOCAL,
  metadata: { labels: server.labels, annotations: server.annotations },
  addresses: statusAddresses(server),
  counters: mapValues(server.counters ?? {}, ({ count, capacity }) => ({
    count: BigInt(count),
    capacity: BigInt(capacity),
  })),
  lists: mapValues(server.lists ?? {}, ({ values, capacity }) => ({ values, capacity: BigInt(capacity) })),
});

/** With the metadata that was asked for, and the name of the cluster. Another cluster's reply has its name already. */
export function shaped(reply: Reply, { metadataPrefixes }: AllocationOptions, clusterName: string): Reply {
  const isWanted = (key: string) =>
    key === MATCH_ENDED_ANNOTATION || metadataPrefixes?.some((prefix) => key.startsWith(prefix));
  const wanted = (all: Record<string, string> = {}) =>
    metadataPrefixes ? Object.fromEntries(Object.entries(all).filter(([key]) => isWanted(key))) : all;
  const { labels, annotations } = reply.metadata ?? {};
  const cluster = reply.source === LOCAL ? clusterName : (annotations?.[CLUSTER_ANNOTATION] ?? "");
  const metadata = { labels: wanted(labels), annotations: { ...wanted(annotations), [CLUSTER_ANNOTATION]: cluster } };
  return { ...reply, $typeName: undefined, metadata };
}
