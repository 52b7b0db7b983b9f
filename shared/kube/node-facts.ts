// The parts of a Node that Matchyard reads, and the observation that it logs from them.
import type { KubeObject } from "../agones/kube-objects.ts";
import type { Address } from "../domain/entities.ts";
import type { NodeObservation } from "../domain/observe.ts";

export type KubeNode = KubeObject<
  { unschedulable?: boolean; taints?: { key: string }[] },
  { addresses?: Address[]; conditions?: { type: string; status: string }[] }
>;

/** Karpenter, before its version 1 and since, and the cluster autoscaler put these on a node that they are draining. */
const DRAINING_TAINTS = ["karpenter.sh/disruption", "karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler"];

const drainingTaints = (spec: KubeNode["spec"]) =>
  spec?.taints?.filter(({ key }) => DRAINING_TAINTS.includes(key)) ?? [];

/** Keeps what `nodeObservation` reads. A node's list of images alone is many times larger. */
export function slimNode({ metadata, spec, status }: KubeNode): KubeNode {
  const { name, uid, resourceVersion, deletionTimestamp } = metadata;
  return {
    metadata: { name, uid, resourceVersion, deletionTimestamp },
    spec: { unschedulable: spec?.unschedulable, taints: drainingTaints(spec) },
    status: { addresses: status?.addresses, conditions: status?.conditions?.filter(({ type }) => type === "Ready") },
  };
}

export const nodeObservation = ({ metadata, spec, status }: KubeNode): NodeObservation => ({
  name: metadata.name,
  uid: metadata.uid,
  version: metadata.resourceVersion,
  addresses: (status?.addresses ?? []).map(({ type, address }) => ({ type, address })),
  ready: status?.conditions?.some((condition) => condition.type === "Ready" && condition.status === "True") ?? false,
  unschedulable: spec?.unschedulable === true || drainingTaints(spec).length > 0,
  deleting: metadata.deletionTimestamp !== undefined,
});
