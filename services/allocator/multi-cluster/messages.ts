// Rewrites a request for another cluster, and that cluster's reply for our caller.
import { create } from "@bufbuild/protobuf";
import { CLUSTER_ANNOTATION } from "../../../shared/agones/names.ts";
import type { AllocationPolicy } from "../../../shared/domain/entities.ts";
import {
  type AllocationRequest,
  type AllocationResponse,
  AllocationResponse_GameServerMetadataSchema,
  GameServerSelectorSchema,
  MultiClusterSettingSchema,
} from "../../../shared/protos/generated/allocation_pb.ts";
import { DEFAULT_SETTINGS } from "../../../shared/settings/settings.ts";

export const withDefaultPort = (endpoint: string): string => (/:\d+$/.test(endpoint) ? endpoint : `${endpoint}:443`);

/** The request for the policy's cluster alone. */
export const requestFor = (request: AllocationRequest, { spec }: AllocationPolicy): AllocationRequest => ({
  ...request,
  namespace: spec.connectionInfo?.namespace ?? request.namespace,
  multiClusterSetting: create(MultiClusterSettingSchema),
});

/** Fills in both the current and the deprecated fields, so that every version of Agones reads the same request. */
export function withDeprecatedFields(request: AllocationRequest): AllocationRequest {
  const { gameServerSelectors, preferredGameServerSelectors, requiredGameServerSelector } = request;
  const selectors =
    gameServerSelectors.length > 0
      ? gameServerSelectors
      : [...preferredGameServerSelectors, requiredGameServerSelector ?? create(GameServerSelectorSchema)];
  const patch = request.metadata ?? request.metaPatch;
  return {
    ...request,
    gameServerSelectors: selectors,
    preferredGameServerSelectors: selectors.slice(0, -1),
    requiredGameServerSelector: selectors.at(-1),
    metadata: patch,
    metaPatch: patch,
  };
}

export function replyFrom(reply: AllocationResponse, endpoint: string, policy: AllocationPolicy): AllocationResponse {
  const { labels, annotations = {} } = reply.metadata ?? {};
  const given = annotations[CLUSTER_ANNOTATION];
  // A remote that was never named calls itself "local", which here would say that this cluster answered.
  const isNamed = given && given !== DEFAULT_SETTINGS["allocator.clusterName"];
  const cluster = isNamed ? given : policy.spec.connectionInfo?.clusterName || policy.name;
  const metadata = { labels, annotations: { ...annotations, [CLUSTER_ANNOTATION]: cluster } };
  return { ...reply, source: endpoint, metadata: create(AllocationResponse_GameServerMetadataSchema, metadata) };
}
