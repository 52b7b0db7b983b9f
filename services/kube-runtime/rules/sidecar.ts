// The sidecar's container, and the volumes that only it mounts.

import { GATEWAY_AUDIENCE } from "../../../shared/agones/kube-objects.ts";
import { SIDECAR_NAME, TOKEN_VOLUME } from "../../../shared/agones/names.ts";
import type { Container } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { SIDECAR_NODE_FLAGS } from "../../../shared/domain/sidecar-launch.ts";

export interface SidecarSettings {
  "kube.sidecarImage": string;
  "kube.sidecarPullPolicy": string;
  "kube.sidecarResources": Record<string, Record<string, string>>;
  "gateway.url": string;
}

/** The same in every release's image, since during an upgrade the image may be older or newer than this code. */
const SIDECAR_PROGRAM = "/app/dist/services/sidecar/main.js";

const TOKEN = { name: TOKEN_VOLUME, mountPath: "/var/run/secrets/matchyard.dev", readOnly: true };
const QUEUE = { name: "matchyard-queue", mountPath: "/var/lib/matchyard" };
/** Kubernetes mounts no service-account token where something else is mounted. */
export const HIDDEN_TOKEN = {
  name: "matchyard-empty",
  mountPath: "/var/run/secrets/kubernetes.io/serviceaccount",
  readOnly: true,
};

/** The kubelet renews a token daily. A long life lets sidecars reconnect after a long outage of the API server. */
const TOKEN_SECONDS = 48 * 3_600;
const HEALTH_PORT_OFFSET = 10_000;

export const SIDECAR_VOLUMES = [
  {
    name: TOKEN.name,
    projected: {
      sources: [
        { serviceAccountToken: { audience: GATEWAY_AUDIENCE, expirationSeconds: TOKEN_SECONDS, path: "token" } },
      ],
    },
  },
  { name: QUEUE.name, emptyDir: {} },
  { name: HIDDEN_TOKEN.name, emptyDir: {} },
];

/** Derived from the SDK's HTTP port, so that pods on the host's network with different SDK ports differ in this too. */
function healthPort({ grpcPort, httpPort }: GameServer["spec"]["sdkServer"], declared: readonly unknown[]): number {
  let port = httpPort + (httpPort < 50_000 ? HEALTH_PORT_OFFSET : -HEALTH_PORT_OFFSET);
  while (port === grpcPort || port === httpPort || declared.includes(port)) port++;
  return port;
}

export function sidecarOf(server: GameServer, settings: SidecarSettings, declaredPorts: readonly unknown[]): Container {
  const { grpcPort, httpPort, logLevel } = server.spec.sdkServer;
  const port = healthPort(server.spec.sdkServer, declaredPorts);
  const httpGet = { path: "/healthz", port };
  return {
    name: SIDECAR_NAME,
    image: settings["kube.sidecarImage"],
    imagePullPolicy: settings["kube.sidecarPullPolicy"],
    restartPolicy: "Always",
    // The image's entry point leaves no place for Node's own flags.
    command: ["node", ...SIDECAR_NODE_FLAGS, SIDECAR_PROGRAM],
    args: [`--grpc-port=${grpcPort}`, `--http-port=${httpPort}`, `--health-port=${port}`, "--health-address="],
    env: [
      { name: "GAMESERVER_NAME", value: server.name },
      { name: "POD_NAMESPACE", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } },
      { name: "LOG_LEVEL", value: logLevel },
      { name: "MATCHYARD_GATEWAY_URL", value: settings["gateway.url"] },
      { name: "MATCHYARD_TOKEN_FILE", value: `${TOKEN.mountPath}/token` },
      { name: "MATCHYARD_SIDECAR_DIRECTORY", value: QUEUE.mountPath },
      ...(server.probe ? [{ name: "MATCHYARD_SIDECAR_NETWORK", value: "container" }] : []),
    ],
    resources: settings["kube.sidecarResources"],
    volumeMounts: [TOKEN, QUEUE, HIDDEN_TOKEN],
    // The health port opens after the SDK's, and the kubelet starts the game only once this has passed.
    startupProbe: { httpGet, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 600 },
    // A restart breaks the game's streams, so only a sidecar that hangs for a minute gets one.
    livenessProbe: { httpGet, periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6 },
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 1000,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"] },
      seccompProfile: { type: "RuntimeDefault" },
    },
  };
}
