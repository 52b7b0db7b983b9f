// Kubernetes objects as raw JSON. Fields that are not named here are kept as they came, and an int64 is a bigint.
import type { StringMap } from "./specs.ts";

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  generation?: number;
  deletionTimestamp?: string;
  labels?: StringMap;
  annotations?: StringMap;
  finalizers?: string[];
  ownerReferences?: { apiVersion: string; kind: string; name: string; uid: string; controller?: boolean }[];
  [field: string]: unknown;
}

export interface KubeObject<Spec = Record<string, unknown>, Status = Record<string, unknown>> {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta;
  spec?: Spec;
  status?: Status;
}

export interface ResourceType {
  /** Such as `/api/v1`. */
  root: string;
  plural: string;
}

const agones = (plural: string): ResourceType => ({ root: "/apis/agones.dev/v1", plural });
const core = (plural: string): ResourceType => ({ root: "/api/v1", plural });

export const NODES = core("nodes");
export const PODS = core("pods");
export const CONFIG_MAPS = core("configmaps");
export const EVENTS = core("events");
export const GAME_SERVERS = agones("gameservers");
export const GAME_SERVER_SETS = agones("gameserversets");
export const FLEETS = agones("fleets");
export const AUTOSCALERS = { root: "/apis/autoscaling.agones.dev/v1", plural: "fleetautoscalers" };
export const ALLOCATION_POLICIES = { root: "/apis/multicluster.agones.dev/v1", plural: "gameserverallocationpolicies" };

/** The URL path of an object or a list. Without a namespace, a namespaced type means all namespaces. */
export function pathOf({ root, plural }: ResourceType, namespace?: string, name?: string): string {
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : "";
  const object = name ? `/${encodeURIComponent(name)}` : "";
  return `${root}${scope}/${plural}${object}`;
}

/** A time as Kubernetes writes it: in UTC, and in whole seconds. */
export const kubeTimestamp = (timeMs: number): string => `${new Date(timeMs).toISOString().slice(0, -5)}Z`;

/** Versions of one resource type are numbers that grow, until etcd is restored from a backup. */
export const isNewer = (version: string, than: string): boolean => BigInt(version) > BigInt(than);

/** The audience of a game pod's token. The API server does not accept a token with this audience. */
export const GATEWAY_AUDIENCE = "matchyard-sdk-gateway";
