// Objects as Agones stores them: with its defaults, and with the empty values that Go's encoder adds.
import { readdirSync, readFileSync } from "node:fs";
import { parse } from "yaml";
import { CHART, IMAGE } from "../cluster/release.ts";

export const FINALIZER = "agones.dev/controller";
const STAMP = { "agones.dev/sdk-version": "1.60.0" };
const STATES =
  "PortAllocation Creating Starting Scheduled RequestReady Ready Shutdown Error Unhealthy Reserved Allocated";

const script = (name) => [
  ...["node", "--input-type=module", "-e"],
  readFileSync(new URL(`stand-in-chart/files/${name}.mjs`, import.meta.url), "utf8"),
];

/**
 * The subresources are the same as Matchyard's: none for a GameServer's status, one for that of the others. The
 * schemas lack Matchyard's status fields, list the states, and take a Fleet's Desired column from its spec. Agones
 * also spells the pod template out, which these do not.
 */
export function crds() {
  return readdirSync(`${CHART}/files/crds`).map((file) => {
    const crd = parse(readFileSync(`${CHART}/files/crds/${file}`, "utf8"), { version: "1.1" });
    const [{ schema, additionalPrinterColumns }] = crd.spec.versions;
    const status = schema.openAPIV3Schema.properties.status?.properties ?? {};
    for (const field of ["reason", "message", "conditions", "observedGeneration", "delayedReplicas"])
      delete status[field];
    if (status.state) status.state.enum = STATES.split(" ");
    if (crd.spec.names.kind === "Fleet") {
      delete status.desiredReplicas;
      additionalPrinterColumns.find(({ name }) => name === "Desired").jsonPath = ".spec.replicas";
    }
    return { ...crd, metadata: { name: crd.metadata.name, labels: { app: "agones", component: "crd" } } };
  });
}

/** A GameServer's spec that runs files/game.mjs, with the counter `rooms` and the list `players`. */
export const gameSpec = ({ env = {}, ...spec } = {}) => ({
  ports: [{ name: "default", containerPort: 7654 }],
  health: { initialDelaySeconds: 60, periodSeconds: 30 },
  sdkServer: {},
  counters: { rooms: { count: 0, capacity: 10 } },
  lists: { players: { capacity: 10, values: [] } },
  template: {
    metadata: { creationTimestamp: null },
    spec: {
      terminationGracePeriodSeconds: 2,
      containers: [
        {
          name: "game",
          image: IMAGE,
          command: script("game"),
          env: Object.entries({ GAME: "stand-in", ...env }).map(([name, value]) => ({ name, value })),
          resources: {},
        },
      ],
    },
  },
  ...spec,
});

const object = (kind, metadata, spec) => ({
  apiVersion: "agones.dev/v1",
  kind,
  metadata: { ...metadata, annotations: { ...metadata.annotations, ...STAMP } },
  spec,
});

const ownedBy = (kind, { metadata: { name, uid } }) => [
  { apiVersion: "agones.dev/v1", kind, name, uid, controller: true, blockOwnerDeletion: true },
];

export const fleetObject = (name, replicas, spec = gameSpec()) =>
  object(
    "Fleet",
    { name },
    {
      replicas,
      scheduling: "Packed",
      strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: "25%", maxUnavailable: "25%" } },
      template: { metadata: { creationTimestamp: null }, spec },
    },
  );

export function setObject(fleet, replicas) {
  const { strategy: _strategy, ...spec } = fleet.spec;
  const { labels, annotations } = spec.template.metadata ?? {};
  const { name } = fleet.metadata;
  const metadata = { generateName: `${name}-`, labels: { ...labels, "agones.dev/fleet": name }, annotations };
  return object("GameServerSet", { ...metadata, ownerReferences: ownedBy("Fleet", fleet) }, { ...spec, replicas });
}

export function serverObject(metadata, written = gameSpec()) {
  const container = written.template.spec.containers[0].name;
  const spec = {
    scheduling: "Packed",
    eviction: { safe: "Never" },
    ...written,
    container,
    ports: written.ports.map((port) => ({
      portPolicy: "Dynamic",
      range: "default",
      protocol: "UDP",
      container,
      ...port,
    })),
    health: { initialDelaySeconds: 5, periodSeconds: 5, failureThreshold: 3, ...written.health },
    sdkServer: { logLevel: "Info", grpcPort: 9357, httpPort: 9358 },
  };
  const status = {
    state: "PortAllocation",
    ...{ address: "", nodeName: "", addresses: null, ports: null, reservedUntil: null },
    players: spec.players ? { count: 0, capacity: spec.players.initialCapacity, ids: null } : null,
    ...{ counters: spec.counters, lists: spec.lists, eviction: spec.eviction, immutableReplicas: 1 },
  };
  return { ...object("GameServer", { ...metadata, finalizers: [FINALIZER] }, spec), status };
}

export function memberObject(set) {
  const { metadata: { labels, annotations } = {}, spec } = set.spec.template;
  const { name } = set.metadata;
  const owners = {
    "agones.dev/gameserverset": name,
    "agones.dev/fleet": set.metadata.labels?.["agones.dev/fleet"] ?? "",
  };
  const ownerReferences = ownedBy("GameServerSet", set);
  return serverObject(
    { generateName: `${name}-`, labels: { ...labels, ...owners }, annotations, ownerReferences },
    { ...spec, scheduling: set.spec.scheduling },
  );
}

/** The sidecar is a native one, unless the server's template has the annotation `stand-in/classic`. */
export function podObject(server) {
  const { name } = server.metadata;
  const { metadata = {}, spec } = server.spec.template;
  const [game] = spec.containers;
  const sidecar = {
    name: "agones-gameserver-sidecar",
    image: IMAGE,
    command: script("sidecar"),
    env: [
      { name: "GAMESERVER_NAME", value: name },
      { name: "POD_NAMESPACE", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } },
    ],
    securityContext: { runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false },
  };
  const main = {
    ...game,
    ports: server.spec.ports.map(({ containerPort, hostPort, protocol }) => ({ containerPort, hostPort, protocol })),
    env: [
      ...(game.env ?? []),
      { name: "AGONES_SDK_GRPC_PORT", value: "9357" },
      { name: "AGONES_SDK_HTTP_PORT", value: "9358" },
    ],
    volumeMounts: [{ name: "empty", mountPath: "/var/run/secrets/kubernetes.io/serviceaccount", readOnly: true }],
  };
  const containers = server.metadata.annotations?.["stand-in/classic"]
    ? { containers: [sidecar, main] }
    : { initContainers: [{ ...sidecar, restartPolicy: "Always" }], containers: [main], restartPolicy: "Never" };
  const labels = {
    "agones.dev/role": "gameserver",
    "agones.dev/gameserver": name,
    "agones.dev/safe-to-evict": "false",
  };
  const annotations = { "agones.dev/container": game.name, "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      name,
      labels: { ...metadata.labels, ...labels },
      annotations: { ...metadata.annotations, ...annotations, ...STAMP },
      ownerReferences: ownedBy("GameServer", server),
    },
    spec: {
      ...spec,
      ...containers,
      hostname: name,
      serviceAccountName: "agones-sdk",
      volumes: [{ name: "empty", emptyDir: {} }],
    },
  };
}
