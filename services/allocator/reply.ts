// What the allocator answers, whichever protocol carries it.
import type { MessageInitShape } from "@bufbuild/protobuf";
import { NO_CAPACITY } from "../../shared/agones/allocation.ts";
import type { AllocationOptions } from "../../shared/agones/allocation-options.ts";
import { CLUSTER_ANNOTATION, MATCH_ENDED_ANNOTATION } from "../../shared/agones/names.ts";
import type { AllocatedServer } from "../../shared/domain/entities.ts";
import { publicAddress, statusAddresses, statusPorts } from "../../shared/domain/game-server.ts";
import type { AllocationResponseSchema } from "../../shared/protos/generated/allocation_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import { mapValues } from "../../shared/support/records.ts";

/** The `source` of a reply that this cluster made. */
const LOCAL_SOURCE = "local";

export type Reply = MessageInitShape<typeof AllocationResponseSchema>;

export const isLocalReply = ({ source }: Reply): boolean => source === LOCAL_SOURCE;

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
  const cluster = isLocalReply(reply) ? clusterName : (annotations?.[CLUSTER_ANNOTATION] ?? "");
  const metadata = {
    labels: keepRequested(labels),
    annotations: { ...keepRequested(annotations), [CLUSTER_ANNOTATION]: cluster },
  };
  return { ...reply, $typeName: undefined, metadata };
}

/** The gRPC code that Agones sends for each HTTP status that may be chosen to mean "no capacity". */
const CODE_BY_STATUS: Readonly<Record<number, number>> = {
  400: Code.InvalidArgument,
  401: Code.Unauthenticated,
  403: Code.PermissionDenied,
  404: Code.NotFound,
  409: Code.AlreadyExists,
  422: Code.InvalidArgument,
  499: Code.Cancelled,
  500: Code.Internal,
  501: Code.Unimplemented,
  503: Code.Unavailable,
  504: Code.DeadlineExceeded,
};

export const noCapacityError = (reason: string): RpcError =>
  new RpcError(Code.ResourceExhausted, `${NO_CAPACITY}: ${reason}`);

export const isNoCapacity = (error: unknown): error is RpcError =>
  error instanceof RpcError && error.code === Code.ResourceExhausted;

/** Applies Agones's `--http-unallocated-status-code` to a "no capacity" error. Any other error is thrown as it is. */
export function withUnallocatedStatus(status: number, error: unknown): Reply {
  if (!isNoCapacity(error)) throw error;
  if (status === 200) return {};
  throw new RpcError(CODE_BY_STATUS[status] ?? Code.ResourceExhausted, error.message);
}
