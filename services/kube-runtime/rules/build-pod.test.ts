import { expect, test } from "vitest";
import { serverApplied, World } from "../../../test/support/world.ts";
import { buildPod } from "./build-pod.ts";

const SETTINGS = {
  "kube.sidecarImage": "matchyard:1",
  "kube.sidecarPullPolicy": "Never",
  "kube.sidecarResources": { requests: { cpu: "30m" } },
  "kube.sdkServiceAccount": "agones-sdk",
  "gateway.url": "http://gateway:8473",
};
const SDK = [
  { name: "AGONES_SDK_GRPC_PORT", value: "9357" },
  { name: "AGONES_SDK_HTTP_PORT", value: "9358" },
];
const EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const port = (fields) => ({ portPolicy: "Dynamic", range: "default", protocol: "UDP", ...fields });

function build({ game = {}, pod = {}, metadata = undefined, assigned = undefined, settings = {}, ...spec } = {}) {
  const template = { metadata, spec: { containers: [{ name: "game", image: "game:1", ...game }], ...pod } };
  const applied = serverApplied("a.b", { labels: { own: "label" }, spec: { ...spec, template } });
  const ports = assigned ?? [port({ containerPort: 7654, hostPort: 7001 })];
  const world = new World().given(applied, { type: "PortsAssigned", entity: applied.entity, ports });
  return buildPod(world.server("a.b"), "object-uid", { ...SETTINGS, ...settings });
}

test("the game gets its ports and the SDK's, and neither a token nor a probe", () => {
  const { metadata, spec } = build({ game: { env: [{ name: "AGONES_SDK_GRPC_PORT", value: "1" }, { name: "MAP" }] } });
  expect(metadata).toMatchObject({ name: "a.b", ownerReferences: [{ uid: "object-uid", controller: true }] });
  expect(metadata.labels).toEqual({
    "agones.dev/role": "gameserver",
    "agones.dev/gameserver": "a.b",
    "agones.dev/safe-to-evict": "false",
  });
  expect(spec).toMatchObject({ hostname: "a-b", restartPolicy: "Never", serviceAccountName: "agones-sdk" });
  expect(spec.containers).toEqual([
    {
      name: "game",
      image: "game:1",
      env: [{ name: "MAP" }, ...SDK],
      ports: [{ protocol: "UDP", containerPort: 7654, hostPort: 7001 }],
      volumeMounts: [
        { name: "matchyard-empty", mountPath: "/var/run/secrets/kubernetes.io/serviceaccount", readOnly: true },
      ],
    },
  ]);
});

test("the template's own choices, and fields that we do not know, are kept", () => {
  const term = { weight: 1, podAffinityTerm: { topologyKey: "zone" } };
  const affinity = { nodeAffinity: {}, podAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [term] } };
  const pod = { serviceAccountName: "mine", hostname: "h", restartPolicy: "Always", workloadRef: { name: "w" } };
  const { spec } = build({
    pod: { ...pod, affinity, initContainers: [{ name: "fetch" }], volumes: [{ name: "empty" }] },
  });
  expect(spec).toMatchObject(pod);
  expect(spec.containers[0].volumeMounts).toBeUndefined();
  expect(spec.initContainers).toMatchObject([
    { name: "agones-gameserver-sidecar", restartPolicy: "Always" },
    { env: SDK },
  ]);
  expect(new Set(spec.volumes.map(({ name }) => name)).size).toBe(4);
  expect(spec.affinity).toMatchObject({
    nodeAffinity: {},
    podAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [term, { weight: 100 }] },
  });
  expect(build({ scheduling: "Distributed" }).spec.affinity).toBeUndefined();
});

test("each policy's ports reach the container that they name", () => {
  const { metadata, spec } = build({
    game: { ports: [{ containerPort: 80 }] },
    pod: { initContainers: [{ name: "voice", restartPolicy: "Always" }] },
    assigned: [
      port({ portPolicy: "None", containerPort: 1 }),
      port({ portPolicy: "Passthrough", hostPort: 7002 }),
      port({ portPolicy: "Static", protocol: "TCP", container: "voice", containerPort: 2, hostPort: 3 }),
    ],
  });
  expect(spec.containers[0].ports).toEqual([
    { containerPort: 80 },
    { protocol: "UDP", containerPort: 1 },
    { protocol: "UDP", containerPort: 7002, hostPort: 7002 },
  ]);
  expect(spec.initContainers[1].ports).toEqual([{ protocol: "TCP", containerPort: 2, hostPort: 3 }]);
  expect(metadata.annotations["agones.dev/container-passthrough-port-assignment"]).toBe('{"game":[2]}');
});

test.each([
  ["Never", {}, "false", "false"],
  ["OnUpgrade", {}, "false", "true"],
  ["Always", {}, "true", "true"],
  ["Never", { [EVICT]: "true" }, "true", "true"],
  ["Always", { [EVICT]: "false" }, "false", "true"],
])("eviction %s with the annotations %j", (safe, annotations, annotation, label) => {
  const { metadata } = build({ eviction: { safe }, metadata: { annotations } });
  expect([metadata.annotations[EVICT], metadata.labels["agones.dev/safe-to-evict"]]).toEqual([annotation, label]);
});

test("only the example game is told its port, and only if its manifest does not", () => {
  const told = (game) => build({ game }).spec.containers[0].env.filter(({ name }) => name === "PORT");
  expect(told({})).toEqual([]);
  expect(told({ image: "matchyard:1" })).toEqual([{ name: "PORT", value: "7654" }]);
  expect(told({ image: "matchyard:1", env: [{ name: "PORT", value: "1" }] })).toEqual([{ name: "PORT", value: "1" }]);
});

test("the sidecar's health port keeps clear of the pod's others", () => {
  const healthPort = (options) => build(options).spec.initContainers[0].startupProbe.httpGet.port;
  expect(healthPort({})).toBe(19358);
  expect(healthPort({ game: { ports: [{ containerPort: 19358 }] } })).toBe(19359);
  expect(healthPort({ sdkServer: { grpcPort: 55_535, httpPort: 65_535 } })).toBe(55_536);
});

test("a pod on the host's network can still resolve the gateway", () => {
  expect(build({ pod: { hostNetwork: true } }).spec.dnsPolicy).toBe("ClusterFirstWithHostNet");
  expect(build({ pod: { hostNetwork: true, dnsPolicy: "None" } }).spec.dnsPolicy).toBe("None");
});

test("a crash's last output is asked for, unless the template or the settings say otherwise", () => {
  const policyOf = (logOutput, game = {}) =>
    build({ game, settings: { "gameservers.logOutput": logOutput } }).spec.containers[0].terminationMessagePolicy;
  const policies = [policyOf(true), policyOf(true, { terminationMessagePolicy: "File" }), policyOf(false)];
  expect(policies).toEqual(["FallbackToLogsOnError", "File", undefined]);
});
