// A server's Pod: its template, untouched where nothing is said here.
import {
  AGONES_VERSION,
  ROLE,
  ROLE_LABEL,
  SAFE_TO_EVICT_ANNOTATION,
  SDK_VERSION_ANNOTATION,
} from "../../../shared/agones/names.ts";
import type { Container, PodTemplate, Port, StringMap } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { own } from "../../../shared/support/records.ts";
import { HIDDEN_TOKEN, SIDECAR_VOLUMES, type SidecarSettings, sidecarOf } from "./sidecar.ts";

export type PodSettings = SidecarSettings & { "kube.sdkServiceAccount": string };
type Fields = Record<string, unknown>;

const PACKED = {
  weight: 100,
  podAffinityTerm: { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: { [ROLE_LABEL]: ROLE } } },
};

const listIn = (value: unknown): Fields[] => (Array.isArray(value) ? value : []);
const fieldsIn = (value: unknown): Fields => (value ?? {}) as Fields;

const portsOf = ({ ports = [], spec }: GameServer, container: Container): Port[] =>
  ports.filter((port) => (port.container || spec.container) === container.name);

const podPort = ({ portPolicy, protocol, containerPort, hostPort }: Port) => ({
  protocol,
  containerPort: portPolicy === "Passthrough" ? hostPort : containerPort,
  ...(portPolicy !== "None" && hostPort ? { hostPort } : {}),
});

function withPortsAndSdk(server: GameServer, container: Container): Container {
  const { grpcPort, httpPort } = server.spec.sdkServer;
  const sdk = [
    { name: "AGONES_SDK_GRPC_PORT", value: String(grpcPort) },
    { name: "AGONES_SDK_HTTP_PORT", value: String(httpPort) },
  ];
  const env = (container.env ?? []).filter((variable) => !sdk.some(({ name }) => name === variable.name));
  const ports = [...listIn(container.ports), ...portsOf(server, container).map(podPort)];
  return { ...container, env: [...env, ...sdk], ...(ports.length > 0 && { ports }) };
}

/** Only the example game is told its port: in another image, PORT may mean something else. */
function withExamplePort(server: GameServer, game: Container, settings: PodSettings): Container {
  const [port] = portsOf(server, game).map(podPort);
  const isChosen = game.envFrom !== undefined || game.env?.some(({ name }) => name === "PORT");
  if (game.image !== settings["kube.sidecarImage"] || isChosen || !port?.containerPort) return game;
  return { ...game, env: [...(game.env ?? []), { name: "PORT", value: String(port.containerPort) }] };
}

function withTokenHidden(game: Container): Container {
  const mounts = listIn(game.volumeMounts);
  if (mounts.some(({ mountPath }) => mountPath === HIDDEN_TOKEN.mountPath)) return game;
  return { ...game, volumeMounts: [...mounts, HIDDEN_TOKEN] };
}

function packed(affinity: Fields): Fields {
  const podAffinity = fieldsIn(affinity.podAffinity);
  const preferred = [...listIn(podAffinity.preferredDuringSchedulingIgnoredDuringExecution), PACKED];
  return { ...affinity, podAffinity: { ...podAffinity, preferredDuringSchedulingIgnoredDuringExecution: preferred } };
}

function passthroughAnnotation(server: GameServer): StringMap {
  const { containers, initContainers = [] } = server.spec.template.spec;
  const entries = [...containers, ...initContainers].flatMap((container) => {
    const indexes = portsOf(server, container).flatMap(({ portPolicy }, index) =>
      portPolicy === "Passthrough" ? [listIn(container.ports).length + index] : [],
    );
    return indexes.length > 0 ? [[container.name, indexes] as const] : [];
  });
  if (entries.length === 0) return {};
  return { "agones.dev/container-passthrough-port-assignment": JSON.stringify(Object.fromEntries(entries)) };
}

function metadataOf(server: GameServer, objectUid: string): NonNullable<PodTemplate["metadata"]> {
  const { name, namespace, spec } = server;
  const { uid: _uid, resourceVersion: _version, ...given } = spec.template.metadata ?? {};
  const safe = own(given.annotations, SAFE_TO_EVICT_ANNOTATION) === "true" ? "Always" : spec.eviction.safe;
  const owner = { apiVersion: "agones.dev/v1", kind: "GameServer", name, uid: objectUid };
  return {
    ...given,
    name,
    namespace,
    ownerReferences: [{ ...owner, controller: true, blockOwnerDeletion: true }],
    labels: {
      "agones.dev/safe-to-evict": String(safe !== "Never"),
      ...given.labels,
      [ROLE_LABEL]: ROLE,
      "agones.dev/gameserver": name,
    },
    annotations: {
      [SAFE_TO_EVICT_ANNOTATION]: String(safe === "Always"),
      ...given.annotations,
      "agones.dev/container": spec.container,
      [SDK_VERSION_ANNOTATION]: AGONES_VERSION,
      ...passthroughAnnotation(server),
    },
  };
}

function specOf(server: GameServer, settings: PodSettings): PodTemplate["spec"] {
  const given = server.spec.template.spec;
  const account = given.serviceAccountName || given.serviceAccount;
  const containers = given.containers.map((container) => {
    if (container.name !== server.spec.container) return withPortsAndSdk(server, container);
    const game = withPortsAndSdk(server, withExamplePort(server, container, settings));
    return account ? game : withTokenHidden(game);
  });
  const others = (given.initContainers ?? []).map((container) => withPortsAndSdk(server, container));
  const declared = [...containers, ...others].flatMap(({ ports }) => listIn(ports).map((port) => port.containerPort));
  return {
    ...given,
    hostname: given.hostname || server.name.replaceAll(".", "-"),
    restartPolicy: given.restartPolicy || "Never",
    serviceAccountName: account || settings["kube.sdkServiceAccount"],
    initContainers: [sidecarOf(server, settings, declared), ...others],
    containers,
    volumes: [...listIn(given.volumes), ...SIDECAR_VOLUMES],
    ...(server.spec.scheduling === "Packed" && { affinity: packed(fieldsIn(given.affinity)) }),
    // Otherwise such a pod uses the node's resolver, which does not know the gateway's Service.
    ...(given.hostNetwork === true && !given.dnsPolicy && { dnsPolicy: "ClusterFirstWithHostNet" }),
  };
}

/** `objectUid` is that of the GameServer object, which owns the pod. */
export const buildPod = (server: GameServer, objectUid: string, settings: PodSettings) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: metadataOf(server, objectUid),
  spec: specOf(server, settings),
});
