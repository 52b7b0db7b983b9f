// The parts of a Pod that Matchyard reads, and how to tell which server a Pod belongs to.

import type { KubeObject } from "../agones/kube-objects.ts";
import { SIDECAR_NAME, TOKEN_VOLUME } from "../agones/names.ts";
import type { GameServer } from "../domain/entities.ts";

export interface Termination {
  exitCode: number;
  reason?: string;
  message?: string;
  startedAt?: string | null;
  finishedAt?: string | null;
}

interface ContainerState {
  waiting?: { reason?: string; message?: string };
  running?: { startedAt?: string };
  terminated?: Termination;
}

export interface ContainerStatus {
  name: string;
  state?: ContainerState;
  lastState?: ContainerState;
}

interface ContainerSpec {
  name: string;
  ports?: { containerPort: number; hostPort?: number; protocol: "TCP" | "UDP" }[];
  restartPolicy?: string;
  restartPolicyRules?: { exitCodes?: { operator: string; values?: number[] } }[];
}

export type KubePod = KubeObject<
  {
    nodeName?: string;
    restartPolicy?: string;
    containers?: ContainerSpec[];
    initContainers?: ContainerSpec[];
    volumes?: { name: string }[];
  },
  {
    phase?: string;
    reason?: string;
    message?: string;
    podIPs?: { ip: string }[];
    conditions?: { type: string; status: string; reason?: string; message?: string }[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  }
>;

const slimStatus = ({ name, state, lastState }: ContainerStatus): ContainerStatus => ({ name, state, lastState });

const hasNamed = (name: string, items: { name: string }[] | undefined): boolean =>
  items?.some((item) => item.name === name) ?? false;

const keepNamed = (name: string, items: { name: string }[] | undefined) =>
  hasNamed(name, items) ? [{ name }] : undefined;

/** Agones's sidecar is an init container or an ordinary one. Ours has the same name, but comes with a token volume. */
export function hasAgonesSidecar({ spec }: KubePod): boolean {
  const hasSidecar = hasNamed(SIDECAR_NAME, spec?.initContainers) || hasNamed(SIDECAR_NAME, spec?.containers);
  return hasSidecar && !hasNamed(TOKEN_VOLUME, spec?.volumes);
}

/** Keeps only what is read from cached pods, to save memory. */

export function slimPod({ metadata, spec = {}, status = {} }: KubePod): KubePod {
  const { name, namespace, uid, resourceVersion, deletionTimestamp, ownerReferences } = metadata;
  const { phase, reason, message, podIPs } = status;
  return {
    metadata: { name, namespace, uid, resourceVersion, deletionTimestamp, ownerReferences },
    spec: {
      nodeName: spec.nodeName,
      restartPolicy: spec.restartPolicy,
      containers: spec.containers
        ?.filter((container) => container.restartPolicy || container.name === SIDECAR_NAME)
        .map(({ name, restartPolicy, restartPolicyRules }) => ({ name, restartPolicy, restartPolicyRules })),
      initContainers: keepNamed(SIDECAR_NAME, spec.initContainers),
      volumes: keepNamed(TOKEN_VOLUME, spec.volumes),
    },
    status: {
      phase,
      reason,
      message,
      podIPs,
      conditions: status.conditions?.filter(({ type, status }) => type === "PodScheduled" && status === "False"),
      containerStatuses: status.containerStatuses?.map(slimStatus),
      initContainerStatuses: status.initContainerStatuses?.map(slimStatus),
    },
  };
}

/** Whether it is the logged pod or, while none is logged, one that the server's object controls. Names get reused. */
export function isPodOf(server: GameServer, { metadata }: KubePod): boolean {
  if (server.pod) return server.pod.uid === metadata.uid;
  return (metadata.ownerReferences ?? []).some(({ uid, controller }) => controller && uid === server.object?.uid);
}
