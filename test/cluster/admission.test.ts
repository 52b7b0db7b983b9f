import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { withoutAssignedValues } from "../../shared/agones/assigned-values.ts";
import { checkManifest } from "../../shared/agones/check-manifest.ts";
import {
  AGONES_VERSION,
  BASELINE_ANNOTATION,
  FINALIZER,
  MAX_REPLICAS,
  SDK_VERSION_ANNOTATION,
} from "../../shared/agones/names.ts";
import { parseDocuments } from "../../shared/support/documents.ts";
import { parseJson, stringifyJson } from "../../shared/support/json.ts";
import {
  apply,
  attempt,
  eventually,
  gameFleet,
  gameNamespace,
  gameServer,
  get,
  kubectl,
  kubectlWith,
  list,
} from "./support.ts";

const namespace = gameNamespace();
const MAX = 2n ** 63n - 1n;
const SAMPLES =
  process.env.AGONES_MANIFESTS ?? fileURLToPath(new URL("../../../shared/agones/manifests", import.meta.url));

const send = async (objects, ...args) => parseJson(await kubectlWith(objects, ...args, "-n", namespace, "-o", "json"));
const dryRun = (objects) => send(objects, "create", "--dry-run=server");
const gameSet = (...args) => ({ ...gameFleet(...args), kind: "GameServerSet" });
const rowsOf = async (...args) =>
  (await kubectl("get", "-n", namespace, ...args))
    .trim()
    .split("\n")
    .map((line) => line.split(/ +/));

function expectImportedAs(stored, written) {
  const { spec, metadata } = checkManifest(withoutAssignedValues(written)).manifest;
  const annotations = { ...metadata.annotations, [SDK_VERSION_ANNOTATION]: AGONES_VERSION };
  const { manifest, causes } = checkManifest(withoutAssignedValues(stored));
  expect([causes, manifest?.spec, manifest?.metadata]).toEqual([[], spec, { ...metadata, annotations }]);
}

test("the answer to a create holds the defaults, with int64 exact", async () => {
  const counters = { big: { count: MAX - 1n, capacity: MAX }, bare: null };
  const written = { ...gameServer("", { counters, lists: { a: {} } }), metadata: { generateName: "made-" } };
  const stored = await dryRun(written);
  const counts = {
    counters: { big: counters.big, bare: { count: 0, capacity: 1000 } },
    lists: { a: { capacity: 1000, values: [] } },
  };
  expect(stored).toMatchObject({
    metadata: { name: expect.stringMatching(/^made-\w{5}$/), finalizers: [FINALIZER] },
    spec: { ...counts, container: "game", ports: [{ portPolicy: "Dynamic", protocol: "UDP" }], immutableReplicas: 1 },
    status: { ...counts, state: "PortAllocation", address: "", ports: null, eviction: { safe: "Never" } },
  });
  expectImportedAs(stored, written);
});

test.each([
  gameServer("ports", { ports: [{ hostPort: 7000 }, { portPolicy: "Static", containerPort: 70_000 }] }),
  gameServer("misspelt", { container: { imagePulPolicy: "Never" }, scheduling: "packed", health: { disabled: "no" } }),
  gameFleet("n".repeat(64), -1, { lists: { a: { values: ["x", "x"] } } }),
  gameSet("no-size", undefined),
])("$kind $metadata.name is refused with the causes that a local apply gives", async (written) => {
  const path = `/apis/agones.dev/v1/namespaces/${namespace}/${written.kind.toLowerCase()}s?dryRun=All`;
  const input = stringifyJson(written);
  // Only kubectl's trace shows the whole Status.
  const { stderr } = await attempt("kubectl", ["create", "--raw", path, "-f", "-", "-v=10"], { input });
  const status = JSON.parse(/\{"kind":"Status".*\}/.exec(stderr)[0]);
  const causes = checkManifest(parseJson(input)).causes;
  expect(status).toMatchObject({ code: 422, reason: "Invalid" });
  expect(status.details.causes).toEqual(
    causes.map(({ path, type, message }) => ({ field: path, reason: type, message })),
  );
});

// They are not part of this repository.
test.skipIf(!existsSync(SAMPLES))("Agones's samples are stored as what a local apply makes of them", async () => {
  const samples = readdirSync(SAMPLES)
    .filter((name) => name.endsWith(".yaml"))
    .flatMap((name) => parseDocuments(readFileSync(join(SAMPLES, name)), name))
    .filter(({ value }) => ["GameServer", "Fleet"].includes(value.kind))
    .map(({ value }) => ({ ...value, metadata: { ...value.metadata, namespace } }));
  const output = await kubectlWith(samples, "create", "--dry-run=server", "-o", "json");
  const stored = parseDocuments(Buffer.from(output), "output").flatMap(({ value }) => value.items ?? value);
  expect(samples).not.toEqual([]);
  expect(stored).toHaveLength(samples.length);
  for (const [index, sample] of samples.entries()) expectImportedAs(stored[index], sample);
});

test.each([
  ["client", []],
  ["server", ["--server-side"]],
])("a second %s-side apply of a fleet changes nothing", async (name, flags) => {
  const fleet = gameFleet(name, 0, { counters: { big: { capacity: MAX }, small: {} }, lists: { a: {} } });
  Object.assign(fleet.spec, { priorities: [{ type: "List", key: "a" }], strategy: { rollingUpdate: { maxSurge: 1 } } });
  const first = await send(fleet, "apply", ...flags);
  expect(first.spec).toMatchObject({ scheduling: "Packed", strategy: { rollingUpdate: { maxUnavailable: "25%" } } });
  expectImportedAs(first, fleet);
  const second = await send(fleet, "apply", ...flags);
  expect([second.spec, second.metadata.annotations]).toEqual([first.spec, first.metadata.annotations]);
  expect(second.metadata.generation).toBe(1);
  fleet.spec.strategy.rollingUpdate.maxSurge = "100%";
  await expect(send(fleet, "apply", ...flags)).rejects.toThrow("spec.strategy.rollingUpdate.maxSurge: must be");
});

test("a set's template cannot change, and its scheduling can", async () => {
  const set = gameSet("fixed", 0);
  await apply(namespace, set);
  await apply(namespace, { ...set, spec: { ...set.spec, scheduling: "Distributed" } });
  await expect(apply(namespace, gameSet("fixed", 0, { ports: [] }))).rejects.toThrow("spec.template: cannot change");
});

test.each([gameFleet("sized", 0), gameSet("sized", 0)])("kubectl scale holds a $kind to the limit", async (object) => {
  await apply(namespace, object);
  const scale = (replicas) =>
    kubectl("scale", object.kind, "sized", "-n", namespace, `--replicas=${replicas}`, "--dry-run=server");
  await scale(MAX_REPLICAS);
  await expect(scale(MAX_REPLICAS + 1)).rejects.toThrow(`less than or equal to ${MAX_REPLICAS}`);
});

test("columns, short names, field selectors and copies", async () => {
  const server = gameServer("dev", { ports: [{ portPolicy: "Static", hostPort: 7777, containerPort: 7777 }] });
  server.metadata.annotations = { "agones.dev/dev-address": "192.0.2.77", "agones.dev/auto-ready": "true" };
  await apply(namespace, server, gameFleet("shown", 0));
  const age = expect.any(String);
  await eventually(() => rowsOf("gs", "--field-selector=status.state=Ready")).toEqual([
    ["NAME", "STATE", "ADDRESS", "PORT", "NODE", "AGE"],
    ["dev", "Ready", "192.0.2.77", "7777", "192.0.2.77", age],
  ]);
  expect(await list("gs", "-n", namespace, "--field-selector=status.nodeName=other")).toEqual([]);
  const heading = ["NAME", "SCHEDULING", "DESIRED", "CURRENT", "ALLOCATED", "READY", "AGE"];
  await eventually(() => rowsOf("flt", "shown")).toEqual([heading, ["shown", "Packed", "0", "0", "0", "0", age]]);
  for (const name of ["gss", "gsset"]) await eventually(async () => (await rowsOf(name))[0]).toEqual(heading);

  const printed = await get("gs", "dev", "-n", namespace);
  expect(printed.metadata.annotations).toHaveProperty([BASELINE_ANNOTATION]);
  const copy = await dryRun({ ...printed, metadata: { ...printed.metadata, name: "copy" } });
  expect(copy.metadata.annotations).not.toHaveProperty([BASELINE_ANNOTATION]);
  expect(copy.status).toMatchObject({ state: "Creating", address: "" });
});
