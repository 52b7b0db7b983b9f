// Builds a server's Pod from its template. Any field that this file does not mention is passed on unchanged.
import {
  AGONES_VERSION,
  ROLE,
  ROLE_LABEL,
  SAFE_TO_EVICT_ANNOTATION,
  SDK_VERSION_ANNOTATION,
} from "../../../shared/agones/names.ts";
import type { Container, PodTemplate, Port, StringMap } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { portVariablesOf } from "../../../shared/domain/probe.ts";
import { getOwn } from "../../../shared/support/records.ts";
import { HIDDEN_TOKEN, SIDECAR_VOLUMES, type SidecarSettings, sidecarOf } from "./sidecar.ts";

export type PodSettings = SidecarSettings & { "kube.sdkServiceAccount": string; "gameservers.logOutput": boolean };
type Fields = Record<string, unknown>;

const PACKED_AFFINITY = {
  weight: 100,
  podAffinityTerm: { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: { [ROLE_LABEL]: ROLE } } },
};

const asList = (value: unknown): Fields[] => (Array.isArray(value) ? value : []);
const asFields = (value: unknown): Fields => (value ?? {}) as Fields;

const portsOf = ({ ports = [], spec }: GameServer, container: Container): Port[] =>
  ports.filter((port) => (port.container || spec.container) === container.name);

const podPort = ({ portPolicy, protocol, containerPort, hostPort }: Port) => ({
  protocol,
  containerPort: portPolicy === "Passthrough" ? hostPort : containerPort,
  ...(portPolicy !== "None" && hostPort ? { hostPort } : {}),
});

function withPortsAndSdk(server: GameServer, container: Container): Container {
  const { grpcPort, httpPort } = server.spec.sdkServer;
  const sdkVariables = [
    { name: "AGONES_SDK_GRPC_PORT", value: String(grpcPort) },
    { name: "AGONES_SDK_HTTP_PORT", value: String(httpPort) },
  ];
  const env = (container.env ?? []).filter((variable) => !sdkVariables.some(({ name }) => name === variable.name));
  const ports = [...asList(container.ports), ...portsOf(server, container).map(podPort)];
  return { ...container, env: [...env, ...sdkVariables], ...(ports.length > 0 && { ports }) };
}

/** They come first, so that the template's variables can refer to them. One that the template sets itself is kept. */
function withProbedPorts(server: GameServer, game: Container): Container {
  const { env = [] } = game;
  const added = [...portVariablesOf(server, (port) => podPort(port).containerPort)]
    .map(([name, value]) => ({ name, value }))
    .filter(({ name }) => !env.some((variable) => variable.name === name));
  return { ...game, env: [...added, ...env] };
}

/** Without a probe, only the example game is told its port: in another image, PORT may mean something else. */
function withExamplePort(server: GameServer, game: Container, settings: PodSettings): Container {
  const [port] = portsOf(server, game).map(podPort);
  const mayHaveOwnPort = game.envFrom !== undefined || game.env?.some(({ name }) => name === "PORT");
  if (game.image !== settings["kube.sidecarImage"] || mayHaveOwnPort || !port?.containerPort) return game;
  return { ...game, env: [...(game.env ?? []), { name: "PORT", value: String(port.containerPort) }] };
}

/** Keeps the service account's token from the game, unless its template mounts something at that path itself. */
function withTokenHidden(game: Container): Container {
  const mounts = asList(game.volumeMounts);
  if (mounts.some(({ mountPath }) => mountPath === HIDDEN_TOKEN.mountPath)) return game;
  return { ...game, volumeMounts: [...mounts, HIDDEN_TOKEN] };
}

/** A fleet deletes a crashed game's Pod within seconds. This makes its last lines part of the exit that is logged. */
const withCrashOutput = (game: Container, settings: PodSettings): Container =>
  settings["gameservers.logOutput"] ? { terminationMessagePolicy: "FallbackToLogsOnError", ...game } : game;

function withPackedAffinity(affinity: Fields): Fields {
  const podAffinity = asFields(affinity.podAffinity);
  const preferred = [...asList(podAffinity.preferredDuringSchedulingIgnoredDuringExecution), PACKED_AFFINITY];
  return { ...affinity, podAffinity: { ...podAffinity, preferredDuringSchedulingIgnoredDuringExecution: preferred } };
}

/** For each container, the indexes in its final `ports` of those that have the Passthrough policy. */
function passthroughAnnotation(server: GameServer): StringMap {
  const { containers, initContainers = [] } = server.spec.template.spec;
  const entries: [string, number[]][] = [];
  for (const container of [...containers, ...initContainers]) {
    const firstIndex = asList(container.ports).length;
    const indexes = portsOf(server, container).flatMap(({ portPolicy }, index) =>
      portPolicy === "Passthrough" ? [firstIndex + index] : [],
    );
    if (indexes.length > 0) entries.push([container.name, indexes]);
  }
  if (entries.length === 0) return {};
  return { "agones.dev/container-passthrough-port-assignment": JSON.stringify(Object.fromEntries(entries)) };
}

function metadataOf(server: GameServer, objectUid: string): NonNullable<PodTemplate["metadata"]> {
  const { name, namespace, spec } = server;
  const { uid: _uid, resourceVersion: _version, ...template } = spec.template.metadata ?? {};
  const safe = getOwn(template.annotations, SAFE_TO_EVICT_ANNOTATION) === "true" ? "Always" : spec.eviction.safe;
  const owner = { apiVersion: "agones.dev/v1", kind: "GameServer", name, uid: objectUid };
  return {
    ...template,
    name,
    namespace,
    ownerReferences: [{ ...owner, controller: true, blockOwnerDeletion: true }],
    labels: {
      "agones.dev/safe-to-evict": String(safe !== "Never"),
      ...template.labels,
      [ROLE_LABEL]: ROLE,
      "agones.dev/gameserver": name,
    },
    annotations: {
      [SAFE_TO_EVICT_ANNOTATION]: String(safe === "Always"),
      ...template.annotations,
      "agones.dev/container": spec.container,
      [SDK_VERSION_ANNOTATION]: AGONES_VERSION,
      ...passthroughAnnotation(server),
    },
  };
}

function specOf(server: GameServer, settings: PodSettings): PodTemplate["spec"] {
  const template = server.spec.template.spec;
  const ownAccount = template.serviceAccountName || template.serviceAccount;
  const containers = template.containers.map((container) => {
    if (container.name !== server.spec.container) return withPortsAndSdk(server, container);
    const withPortVariables = withExamplePort(server, withProbedPorts(server, container), settings);
    const game = withCrashOutput(withPortsAndSdk(server, withPortVariables), settings);
    return ownAccount ? game : withTokenHidden(game);
  });
  const initContainers = (template.initContainers ?? []).map((container) => withPortsAndSdk(server, container));
  const declaredPorts = [...containers, ...initContainers].flatMap(({ ports }) =>
    asList(ports).map((port) => port.containerPort),
  );
  return {
    ...template,
    hostname: template.hostname || server.name.replaceAll(".", "-"),
    restartPolicy: template.restartPolicy || "Never",
    serviceAccountName: ownAccount || settings["kube.sdkServiceAccount"],
    initContainers: [sidecarOf(server, settings, declaredPorts), ...initContainers],
    containers,
    volumes: [...asList(template.volumes), ...SIDECAR_VOLUMES],
    ...(server.spec.scheduling === "Packed" && { affinity: withPackedAffinity(asFields(template.affinity)) }),
    // Otherwise such a pod uses the node's resolver, which does not know the gateway's Service.
    ...(template.hostNetwork === true && !template.dnsPolicy && { dnsPolicy: "ClusterFirstWithHostNet" }),
  };
}

/** `objectUid` is that of the GameServer object, which owns the pod. */
export const buildPod = (server: GameServer, objectUid: string, settings: PodSettings) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: metadataOf(server, objectUid),
  spec: specOf(server, settings),
});
