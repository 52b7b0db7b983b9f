import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Handout } from "../../shared/domain/entities.ts";
import { publicAddress, statusAddresses, statusPorts } from "../../shared/domain/game-server.ts";
import type { AllocationResponseSchema } from "../../shared/protos/generated/allocation_pb.ts";
import { mapValues } from "../../shared/support/records.ts";

export type Reply = MessageInitShape<typeof AllocationResponseSchema>;

export const replyFor = (server: Handout): Reply => ({
  gameServerName: server.name,
  ports: statusPorts(server),
  address: publicAddress(server),
  nodeName: server.placement?.nodeName,
  source: "local",
  metadata: { labels: server.labels, annotations: server.annotations },
  addresses: statusAddresses(server),
  counters: mapValues(server.counters ?? {}, ({ count, capacity }) => ({
    count: BigInt(count),
    capacity: BigInt(capacity),
  })),
  lists: mapValues(server.lists ?? {}, ({ values, capacity }) => ({ values, capacity: BigInt(capacity) })),
});
