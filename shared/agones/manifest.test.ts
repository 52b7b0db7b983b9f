import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { expect, test } from "vitest";
import { derivePodFields } from "../../infra/generate/pod-fields.mjs";
import { readPosted } from "../../services/allocator/fronts/discovery.ts";
import { authority } from "../../test/support/certificates.ts";
import { fleetManifest, readObjects, serverManifest, setManifest } from "../../test/support/manifests.ts";
import { parseDocuments } from "../support/documents.ts";
import { warningsAbout } from "./check-manifest.ts";
import { checkManifest, ManifestError, readManifests } from "./manifest.ts";
import { MAX_ANNOTATION_BYTES } from "./metadata.ts";
import { POD_FIELDS } from "./pod-fields.ts";
import { fleetSpecSchema, gameServerSpecSchema } from "./specs.ts";

const faults = (value) =>
  checkManifest(value).causes.map(({ path, type }) => `${path} ${type.replace("FieldValue", "")}`);
const pod = (spec) => ({ template: { spec: { containers: [{ name: "game" }], ...spec } } });
const game = (container) => pod({ containers: [{ name: "game", ...container }] });
const port = (fields) => serverManifest({ ports: [fields] });
const rolling = (rollingUpdate) => fleetManifest({ strategy: { rollingUpdate } });
const annotated = (annotations) => fleetManifest({}, { annotations });
const dev = (address) => ({ annotations: { "agones.dev/dev-address": address } });
const two = pod({ containers: [{ name: "game" }, { name: "logs" }] });
const GAME = "spec.template.spec.containers[0]";

test("a GameServer gets Agones's defaults, and int64 stays exact", () => {
  const counters = { big: { capacity: 2n ** 63n - 1n }, constructor: null };
  const written = serverManifest({ container: "other", counters, lists: { a: { capacity: null } }, health: null });
  expect(readObjects([written])[0].spec).toEqual({
    container: "game",
    ports: [
      {
        name: "default",
        portPolicy: "Dynamic",
        range: "default",
        protocol: "UDP",
        container: "game",
        containerPort: 7654,
      },
    ],
    health: { disabled: false, initialDelaySeconds: 5, periodSeconds: 5, failureThreshold: 3 },
    scheduling: "Packed",
    sdkServer: { logLevel: "Info", grpcPort: 9357, httpPort: 9358 },
    eviction: { safe: "Never" },
    counters: { big: { count: "0", capacity: "9223372036854775807" }, constructor: { count: "0", capacity: "1000" } },
    lists: { a: { capacity: "1000", values: [] } },
    template: written.spec.template,
  });
});

test("a Fleet gets its own defaults, and its template none", () => {
  const written = fleetManifest({ replicas: undefined, priorities: [{ type: "List", key: "a" }] });
  expect(readObjects([written])[0].spec).toEqual({
    replicas: 0,
    scheduling: "Packed",
    strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: "25%", maxUnavailable: "25%" } },
    priorities: [{ type: "List", key: "a", order: "Ascending" }],
    template: { metadata: { labels: {}, annotations: {} }, spec: written.spec.template.spec },
  });
});

test.each([
  ["metadata.name TooLong", serverManifest({}, { name: "a".repeat(64) })],
  ["metadata.name Invalid", serverManifest({}, { name: "My/Game" })],
  ["metadata.name Required", serverManifest({}, { name: undefined })],
  ["metadata.generateName Invalid", serverManifest({}, { name: undefined, generateName: "-" })],
  ["metadata.namespace Invalid", serverManifest({}, { namespace: "a.b" })],
  ["metadata.labels Invalid", serverManifest({}, { labels: { "a/b/c": "" } })],
  ["metadata.labels Invalid", serverManifest({}, { labels: { a: "b\n" } })],
  ["metadata.labels.a TypeInvalid", serverManifest({}, { labels: { a: 1 } })],
  ["metadata.annotations TooLong", serverManifest({}, { annotations: { a: "é".repeat(MAX_ANNOTATION_BYTES / 2) } })],
  ["apiVersion NotSupported", { ...serverManifest(), apiVersion: "v1" }],
  ["spec.ports[0].containerPort Required", port({ portPolicy: "Static" })],
  ["spec.ports[0].containerPort Required", port({ portPolicy: "Passthrough", containerPort: 1 })],
  ["spec.ports[0].containerPort Invalid", port({ containerPort: 65536 })],
  ["spec.ports[0].containerPort TypeInvalid", port({ containerPort: "7654" })],
  ["spec.ports[0].hostPort Forbidden", port({ containerPort: 1, hostPort: 1 })],
  ["spec.ports[0].container Invalid", port({ containerPort: 1, container: "x" })],
  ["spec.ports[0].portPolicy NotSupported", port({ portPolicy: "static", containerPort: 1, hostPort: 1 })],
  ["spec.counters.a.count Invalid", serverManifest({ counters: { a: { count: 2n ** 63n } } })],
  ["spec.counters.a.count Invalid", serverManifest({ counters: { a: { count: -1 } } })],
  ["spec.lists.a.capacity Invalid", serverManifest({ lists: { a: { capacity: 1001 } } })],
  ["spec.lists.a.values[1] Duplicate", serverManifest({ lists: { a: { values: ["x", "x"] } } })],
  ["spec.lists.a.values TooMany", serverManifest({ lists: { a: { values: [...Array(1001).keys()].map(String) } } })],
  [" TooMany", serverManifest({ ports: Array(100_000).fill(1) })],
  ["spec.template Required", serverManifest({ template: undefined })],
  ["spec.template.spec.containers Required", serverManifest(pod({ containers: [] }))],
  [`${GAME}.env[0].value TypeInvalid`, serverManifest(game({ env: [{ name: "A", value: 1 }] }))],
  [`${GAME}.resources.limits[cpu] Invalid`, serverManifest(game({ resources: { limits: { cpu: "-1" } } }))],
  [`${GAME}.resources.limits.memory Invalid`, serverManifest(game({ resources: { limits: { memory: "1GB" } } }))],
  [
    `${GAME}.resources.requests Invalid`,
    serverManifest(game({ resources: { requests: { memory: "1Gi" }, limits: { memory: "1G" } } })),
  ],
  ['metadata.annotations["agones.dev/dev-address"] Invalid', serverManifest({ ports: [] }, dev("localhost"))],
  ["spec.ports[0].hostPort Required", serverManifest({ ports: [{ portPolicy: "Static" }] }, dev("::1"))],
  ...["25", "0.25", "101%", "-5%", "%", "1e1%", ""].map((share) => [
    'metadata.annotations["matchyard.dev/canary"] Invalid',
    annotated({ "matchyard.dev/canary": share }),
  ]),
  ...["yes", "1", ""].map((paused) => [
    'metadata.annotations["matchyard.dev/rollout-paused"] Invalid',
    annotated({ "matchyard.dev/rollout-paused": paused }),
  ]),
  ["spec.replicas Invalid", fleetManifest({ replicas: -1 })],
  ["spec.replicas Required", setManifest({ replicas: undefined })],
  ["spec.strategy.type NotSupported", fleetManifest({ strategy: { type: "Rolling" } })],
  ["spec.strategy.rollingUpdate.maxSurge Invalid", rolling({ maxSurge: 0 })],
  ["spec.strategy.rollingUpdate.maxUnavailable Invalid", rolling({ maxUnavailable: "100%" })],
  ["spec.allocationOverflow.labels Invalid", fleetManifest({ allocationOverflow: { labels: { "": "" } } })],
])("refuses: %s (%#)", (fault, value) => expect(faults(value)).toEqual([fault]));

test.each([
  [["spec.container Required", "spec.container Invalid"], serverManifest(two)],
  [["spec.container Invalid", "spec.ports[0].container Invalid"], serverManifest({ ...two, container: "x" })],
  [
    ["spec.template.spec.container Required", "spec.template.spec.container Invalid"],
    fleetManifest({ template: { spec: two } }),
  ],
])("a container that names neither of two gives Agones's causes: %j", (causes, value) => {
  expect(faults(value)).toEqual(causes);
});

test.each([
  ["Fleet", { scheduling: "", strategy: {}, priorities: null, allocationOverflow: null }],
  ["Fleet", { strategy: { type: "", rollingUpdate: null } }],
  ["GameServerSet", { scheduling: "" }],
  ["GameServer", { scheduling: "", health: {}, sdkServer: { logLevel: "", grpcPort: 0, httpPort: 0 } }],
  ["GameServer", { container: "", eviction: { safe: "" }, players: null, counters: null, lists: null }],
  ["GameServer", { ports: [{ name: "default", containerPort: 7654, portPolicy: "", protocol: "", hostPort: 0 }] }],
])("Go's spelling of an unset field is taken as unset, in a %s: %j", (kind, unset) => {
  const manifest = { Fleet: fleetManifest, GameServerSet: setManifest, GameServer: serverManifest }[kind];
  expect(readObjects([manifest(unset)])).toEqual(readObjects([manifest()]));
});

test("the installation can allow longer lists", () => {
  const long = serverManifest({ lists: { a: { capacity: 5_000 } } });
  expect([5_000, 4_999].map((most) => checkManifest(long, "default", most).causes.length)).toEqual([0, 1]);
});

test("a container name that Kubernetes would refuse is taken with a warning, as Agones takes it", () => {
  const [manifest] = readObjects([serverManifest(pod({ initContainers: [{ name: "game" }, { name: "Set_Up" }] }))]);
  expect(warningsAbout(manifest).map(({ path }) => path)).toEqual([
    "spec.template.spec.initContainers[1].name",
    `${GAME}.name`,
  ]);
});

test("objects of other API groups can be skipped, but not ours with a misspelt kind or group", () => {
  const skipped = [];
  const read = (...objects) =>
    readManifests(Buffer.from(JSON.stringify(objects)), { fileName: "f", onSkipped: (one) => skipped.push(one) });
  const configMap = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "maps" } };
  expect(read(configMap, fleetManifest()).map(({ kind }) => kind)).toEqual(["Fleet"]);
  expect(() => read({ ...fleetManifest(), kind: "Flet" })).toThrow("Flet");
  expect(() => read({ ...fleetManifest(), apiVersion: "agones.io/v1" })).toThrow("apiVersion");
  expect(skipped).toEqual([{ kind: "ConfigMap", name: "maps" }]);
});

test.each([
  serverManifest({}, { annotations: { a: "x".repeat(MAX_ANNOTATION_BYTES - 1), "agones.dev/sdk-version": "1.60.0" } }),
  serverManifest({ players: { initialCapacity: 4 } }, { name: undefined, generateName: "a-" }),
  serverManifest(game({ resources: { requests: { cpu: "700m" }, limits: { cpu: 0.7 } } })),
  serverManifest(game({ livenessProbe: { httpGet: { port: "web" } }, restartPolicyRules: [{ action: "Restart" }] })),
  serverManifest(pod({ hostnameOverride: "a", workloadRef: { name: "a", podGroup: "b" } })),
  serverManifest({
    ...pod({ initContainers: [{ name: "proxy", restartPolicy: "Always" }] }),
    ports: [{ container: "proxy", containerPort: 1 }],
  }),
  serverManifest({ ports: [{ portPolicy: "Static", hostPort: 1 }] }, dev("192.0.2.1")),
  port({ portPolicy: "Static", containerPort: 1 }),
  ...["0%", "12.5%", "100%"].map((share) => annotated({ "matchyard.dev/canary": share })),
  ...["true", "False"].map((paused) => annotated({ "matchyard.dev/rollout-paused": paused })),
  rolling({ maxSurge: 500, maxUnavailable: "30" }),
])("accepts what Agones accepts (%#)", (value) => expect(faults(value)).toEqual([]));

test("every fault of a file is named at once, with a guess for each misspelling", () => {
  const wrong = serverManifest({ helth: {}, ports: [{}], ...game({ imagePulPolicy: "Always", "\u001b[2J": 1 }) });
  const list = { kind: "List", items: [fleetManifest(), fleetManifest({ replicas: "2" })] };
  const read = () => readObjects([fleetManifest(), wrong, list, { kind: "GameServerAllocation" }, { Kind: "Fleet" }]);
  expect(read).toThrow(ManifestError);
  expect(read).toThrow(
    [
      `f.yaml: document 2: ${GAME}.imagePulPolicy: unknown field "imagePulPolicy"; did you mean "imagePullPolicy"?`,
      `f.yaml: document 2: ${GAME}["\\u001b[2J"]: unknown field "\\u001b[2J"`,
      'f.yaml: document 2: spec.helth: unknown field "helth"; did you mean "health"?',
      "f.yaml: document 2: spec.ports[0].containerPort: is required with the Dynamic port policy",
      'f.yaml: document 3: items[1].spec.replicas: must be a whole number, not the text "2"',
      "f.yaml: document 4: kind: a GameServerAllocation is a request, not a resource: use `matchyard allocate -f FILE`",
      'f.yaml: document 5: kind: is required: one of GameServer, GameServerSet, Fleet, FleetAutoscaler, GameServerAllocationPolicy; found "Kind"',
    ].join("\n"),
  );
});

test("lists are unwrapped, and a namespace acts as kubectl's does", () => {
  const { metadata, spec } = fleetManifest();
  const objects = [
    { kind: "FleetList", items: [{ metadata, spec }] },
    { kind: "List", items: [serverManifest()] },
  ];
  expect(readObjects(objects, "eu").map((m) => [m.kind, m.namespace])).toEqual([
    ["Fleet", "eu"],
    ["GameServer", "eu"],
  ]);
  const named = [serverManifest({}, { namespace: "us" })];
  expect(readObjects(named)[0].namespace).toBe("us");
  expect(() => readObjects(named, "eu")).toThrow('metadata.namespace: "us" differs from the namespace asked for, "eu"');
  expect(() => readObjects(named, "a/b")).toThrow('namespace: "a/b" must be');
  expect(() => readObjects([])).toThrow("f.yaml: there are no objects");
  expect(() => readObjects(Array(500).fill({}))).toThrow("stopped after 100 problems");
});

test("what kubectl adds to a fleet does not make its template differ", () => {
  const { ports, template } = fleetManifest().spec.template.spec;
  const containers = [{ ...template.spec.containers[0], resources: {} }];
  const metadata = { creationTimestamp: null };
  const spec = { ports, health: {}, sdkServer: {}, immutableReplicas: 1, template: { metadata, spec: { containers } } };
  const printed = fleetManifest({ template: { metadata, spec } }, { uid: "u", generation: 2, managedFields: [{}] });
  expect(readObjects([{ ...printed, status: { replicas: 2 } }])).toEqual(readObjects([fleetManifest()]));
});

function* pathsOf(value, path = []) {
  for (const [key, item] of typeof value === "object" ? Object.entries(value) : []) {
    yield [...path, key];
    yield* pathsOf(item, [...path, key]);
  }
}

test("whatever a field holds, the result is a refusal or a spec that the log can store", () => {
  const resources = { limits: { cpu: 1 } };
  const server = serverManifest({
    counters: { a: { count: 1 } },
    lists: { a: { values: ["x"] } },
    ...game({ resources }),
  });
  const fleet = fleetManifest({ strategy: { rollingUpdate: { maxSurge: 1 } }, template: { spec: server.spec } });
  for (const [sound, schema] of [
    [server, gameServerSpecSchema],
    [fleet, fleetSpecSchema],
  ]) {
    for (const path of pathsOf(sound)) {
      const odd = [
        null,
        "",
        {},
        [],
        [null],
        -1,
        0.5,
        true,
        2n ** 64n,
        ...fc.sample(fc.jsonValue(), { seed: 1, numRuns: 3 }),
      ];
      for (const replacement of odd) {
        const value = structuredClone(sound);
        path.slice(0, -1).reduce((parent, key) => parent[key], value)[path.at(-1)] = replacement;
        const { manifest, causes } = checkManifest(value);
        if (manifest) expect(schema.parse(JSON.parse(JSON.stringify(manifest.spec)))).toEqual(manifest.spec);
        else expect(causes).not.toEqual([]);
      }
    }
  }
});

test("the table of pod fields is that of the installed Kubernetes client", async () => {
  expect(POD_FIELDS).toEqual(await derivePodFields());
});

const SAMPLES =
  process.env.AGONES_MANIFESTS ?? fileURLToPath(new URL("../../../shared/agones/manifests", import.meta.url));

const SAMPLED = ["GameServer", "Fleet", "FleetAutoscaler"];
const CA_BUNDLE = Buffer.from((await authority()).cert).toString("base64");

test("every GameServer, Fleet and FleetAutoscaler among Agones's samples passes", ({ skip }) => {
  skip(!existsSync(SAMPLES), `${SAMPLES} is absent; set AGONES_MANIFESTS to a folder of Agones's examples`);
  const samples = readdirSync(SAMPLES)
    .filter((name) => name.endsWith(".yaml"))
    .map((fileName) => ({
      fileName,
      bytes: Buffer.from(readFileSync(join(SAMPLES, fileName), "utf8").replaceAll("$CA_BUNDLE", CA_BUNDLE)),
    }))
    .map((sample) => ({
      ...sample,
      kinds: parseDocuments(sample.bytes, sample.fileName).map(({ value }) => value.kind),
    }))
    .filter(({ kinds }) => kinds.some((kind) => SAMPLED.includes(kind)));
  expect(samples.flatMap(({ kinds }) => kinds)).toEqual(expect.arrayContaining(SAMPLED));
  for (const { fileName, bytes, kinds } of samples) {
    if (kinds.every((kind) => SAMPLED.includes(kind))) {
      expect(readManifests(bytes, { fileName }).map(({ kind }) => kind)).toEqual(kinds);
      continue;
    }
    const ours = parseDocuments(bytes, fileName).filter(({ value }) => SAMPLED.includes(value.kind));
    for (const { value } of ours) expect(checkManifest(value).causes, fileName).toEqual([]);
  }
});

test("every sample of what Agones's Go client sends passes", ({ skip }) => {
  const fileName = join(SAMPLES, "../go-client.jsonl");
  skip(!existsSync(fileName), `${fileName} is absent`);
  const objects = parseDocuments(readFileSync(fileName), fileName).map(({ value }) => value);
  expect(objects.map(({ kind }) => kind)).toEqual(expect.arrayContaining([...SAMPLED, "GameServerAllocation"]));
  for (const object of objects) {
    if (object.kind === "GameServerAllocation") expect(readPosted(object, "default")).toMatchObject({ warnings: [] });
    else expect(readObjects([object])).toHaveLength(1);
  }
});
