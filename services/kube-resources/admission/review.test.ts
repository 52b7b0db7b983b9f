import { expect, test } from "vitest";
import { withoutAssignedValues } from "../../../shared/agones/assigned-values.ts";
import { checkManifest } from "../../../shared/agones/check-manifest.ts";
import { AGONES_VERSION, BASELINE_ANNOTATION, SDK_VERSION_ANNOTATION } from "../../../shared/agones/names.ts";
import { STATUS_SCHEMAS } from "../../../shared/agones/status-schemas.ts";
import { applyManifests } from "../../../shared/domain/apply.ts";
import { gameServerView, listViews } from "../../../shared/domain/views.ts";
import { parseJson, stringifyJson } from "../../../shared/support/json.ts";
import { fleetManifest, readObjects, serverManifest, setManifest } from "../../../test/support/manifests.ts";
import { becomesReady, templateSpec, World } from "../../../test/support/world.ts";
import { mutate, validate } from "./review.ts";

const asJson = (value) => parseJson(stringifyJson(value));
const requestFor = (object, oldObject = null) =>
  asJson({ operation: oldObject ? "UPDATE" : "CREATE", object, oldObject });
const faults = ({ status }) => status?.details.causes.map(({ field, reason }) => `${field} ${reason}`);

function admitted(written, old = null) {
  const { allowed, patch } = mutate(requestFor(written, old));
  expect(allowed).toBe(true);
  const object = asJson(written);
  for (const { path, value } of patch ? parseJson(Buffer.from(patch, "base64").toString()) : []) {
    (path.startsWith("/metadata/") ? object.metadata : object)[path.split("/").at(-1)] = value;
  }
  expect(validate(requestFor(object, old))).toEqual({ allowed: true });
  return object;
}

const counts = { counters: { big: { count: 2n ** 63n - 1n } }, lists: { a: { values: ["x"] } }, players: {} };
const rich = templateSpec({
  ...counts,
  ports: [{ protocol: "TCPUDP", containerPort: 1 }, { portPolicy: "Passthrough" }],
});

function applied(...objects) {
  const world = new World();
  world.run(applyManifests, readObjects(objects));
  return world;
}

test("a new GameServer is what a local apply would print", () => {
  const { metadata, spec, status } = asJson(gameServerView(applied(serverManifest(rich)).server("arena")));
  const { annotations, finalizers } = metadata;
  expect(admitted(serverManifest(rich))).toEqual({ ...serverManifest({}, { annotations, finalizers }), spec, status });
});

test.each([
  serverManifest(rich),
  serverManifest({ health: { disabled: true } }, { name: undefined, generateName: "a-" }),
  fleetManifest({ template: { spec: rich }, strategy: { rollingUpdate: { maxSurge: 2 } } }),
  setManifest(),
])(
  "a stored $kind is imported as the manifest that it came from, and admitting it again changes nothing",
  (written) => {
    const stored = admitted(written);
    const { manifest } = checkManifest(asJson(written));
    manifest.metadata.annotations[SDK_VERSION_ANNOTATION] = AGONES_VERSION;
    expect(checkManifest(withoutAssignedValues(stored)).manifest).toEqual(manifest);
    expect(mutate(requestFor(stored))).toEqual({ allowed: true });
  },
);

test("a copy of a printed server is a new server", () => {
  const world = applied(serverManifest());
  const copy = asJson(gameServerView(world.given(becomesReady("gs/default/arena")).server("arena")));
  const ownerReferences = [{ apiVersion: "agones.dev/v1" }, { apiVersion: "v1" }];
  copy.metadata = { name: "arena", annotations: { [BASELINE_ANNOTATION]: "{}" }, ownerReferences };
  const fresh = admitted(serverManifest({}, { ownerReferences: [{ apiVersion: "v1" }] }));
  expect(copy.spec.ports[0].hostPort).toBe(7000);
  expect(admitted(copy)).toEqual(fresh);
  expect(admitted({ ...copy, status: undefined })).toEqual(fresh);
});

test("a host port that another webhook adds is refused", () => {
  const object = admitted(serverManifest({}, { uid: "set-by-now" }));
  object.spec.ports[0].hostPort = 7000;
  expect(faults(validate(requestFor(object)))).toEqual(["spec.ports[0].hostPort FieldValueForbidden"]);
});

test.each([mutate, validate])("updates are refused for their spec only (%#)", (decide) => {
  const broken = fleetManifest({ strategy: { rollingUpdate: { maxSurge: 0 } } });
  const fault = ["spec.strategy.rollingUpdate.maxSurge FieldValueInvalid"];
  expect(faults(decide(requestFor(broken, fleetManifest())))).toEqual(fault);
  const finalized = { ...broken, metadata: { name: "arena", finalizers: ["foregroundDeletion"] } };
  expect(decide(requestFor(finalized, broken))).toEqual({ allowed: true });
  expect(decide(requestFor(broken, fleetManifest({}, { deletionTimestamp: "now" })))).toEqual({ allowed: true });
  expect(decide(requestFor(serverManifest({ scheduling: "x" }), serverManifest()))).toEqual({ allowed: true });
  const changed = setManifest({ template: { spec: rich } });
  expect(faults(decide(requestFor(changed, setManifest())))).toEqual(["spec.template FieldValueInvalid"]);
  const respelt = setManifest({
    replicas: 9,
    template: { metadata: {}, spec: templateSpec({ immutableReplicas: 1 }) },
  });
  expect(decide(requestFor(respelt, setManifest())).allowed).toBe(true);
});

test("replacing a fleet with its own file gives the same object", () => {
  const stored = admitted(fleetManifest());
  expect(admitted(fleetManifest(), stored)).toEqual(stored);
});

test("the CRDs' status holds every field of the views", () => {
  const spec = templateSpec(counts);
  const world = applied(
    serverManifest(spec),
    setManifest({ template: { spec } }),
    fleetManifest({ template: { spec } }),
  );
  const views = () => ["gs", "gss", "fleet"].flatMap((kind) => listViews(world.state, kind));
  const before = views();
  world.given(becomesReady("gs/default/arena"));
  expect(before).toHaveLength(3);
  for (const { kind, status } of [...before, ...views()]) expect(STATUS_SCHEMAS[kind].parse(status)).toEqual(status);
});

test("an update of a fleet's annotations alone is refused for a bad value that it brings", () => {
  const annotated = (annotations) => fleetManifest({}, { annotations });
  const bad = { "matchyard.dev/canary": "0.25", "matchyard.dev/rollout-paused": "yes" };
  const { status } = validate(requestFor(annotated(bad), fleetManifest()));
  expect(status.message).toMatch(/canary.*must be a percentage.*rollout-paused.*"true" or "false"/);
  expect(validate(requestFor(annotated({ "matchyard.dev/canary": "25%" }), annotated(bad))).allowed).toBe(true);
  expect(validate(requestFor(annotated({ ...bad, other: "1" }), annotated(bad))).allowed).toBe(true);
});
