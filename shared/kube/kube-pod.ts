// The part of a Pod that the runtime reads.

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

interface RestartWishes {
  name: string;
  restartPolicy?: string;
  restartPolicyRules?: { exitCodes?: { operator: string; values?: number[] } }[];
}

export type KubePod = KubeObject<
  {
    nodeName?: string;
    restartPolicy?: string;
    containers?: RestartWishes[];
    initContainers?: { name: string }[];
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

const only = (name: string, items?: { name: string }[]) =>
  items?.some((item) => item.name === name) ? [{ name }] : undefined;

/** In its native form or its classic one. */
export const hasAgonesSidecar = ({ spec }: KubePod): boolean =>
  Boolean(only(SIDECAR_NAME, spec?.initContainers) ?? only(SIDECAR_NAME, spec?.containers)) &&
  !only(TOKEN_VOLUME, spec?.volumes);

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
      initContainers: only(SIDECAR_NAME, spec.initContainers),
      volumes: only(TOKEN_VOLUME, spec.volumes),
    },
    status: {
      ...{ phase, reason, message, podIPs },
      conditions: status.conditions?.filter(({ type, status }) => type === "PodScheduled" && status === "False"),
      containerStatuses: status.containerStatuses?.map(slimStatus),
      initContainerStatuses: status.initContainerStatuses?.map(slimStatus),
    },
  };
}

/** The logged pod; or, while none is logged, one that the server's own object controls. A name proves nothing. */
export const isPodOf = (server: GameServer, { metadata }: KubePod): boolean =>
  server.pod
    ? server.pod.uid === metadata.uid
    : (metadata.ownerReferences ?? []).some(({ uid, controller }) => controller && uid === server.object?.uid);
