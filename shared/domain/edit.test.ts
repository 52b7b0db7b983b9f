import { expect, test } from "vitest";
import { fleetManifest, readObjects } from "../../test/support/manifests.ts";
import { readyServer, World } from "../../test/support/world.ts";
import { parseSelector } from "../agones/selectors.ts";
import { applyManifests, scaleResource } from "./apply.ts";
import { createManifests } from "./create.ts";
import { editResource } from "./edit.ts";

const SERVER = { kind: "gs", namespace: "default", name: "a" };
const FLEET = { kind: "fleet", namespace: "default", name: "arena" };
const allocated = { type: "Allocated", entity: "gs/default/a", via: "allocator", labels: { phase: "busy" } };

test("of two who create one name, the second is refused, and nothing else of its file is made", () => {
  const world = new World();
  const file = readObjects([fleetManifest({}, { name: "other" }), fleetManifest()]);
  const late = world.decide(createManifests, file).commit;
  world.run(createManifests, readObjects([fleetManifest()]));
  expect(world.land(late)).toBe(false);
  const { events, result } = world.run(createManifests, file);
  expect(events).toEqual([]);
  expect(result.refusals).toMatchObject([
    { message: "f.yaml: document 2: Fleet arena: metadata.name: already exists" },
  ]);
  expect(world.run(createManifests, [file[0], file[0]]).result.refusals[0].message).toContain("is given twice");
});

test("an edit that loses a race to an allocation leaves what the allocation wrote", () => {
  const world = new World().given(readyServer("a", { labels: { phase: "idle" } }));
  const selected = { ...SERVER, labels: { phase: "off" }, selector: parseSelector("phase=idle") };
  const late = world.decide(editResource, selected).commit;
  world.given(allocated);
  expect(world.land(late)).toBe(false);
  expect(world.run(editResource, selected)).toEqual({ events: [], result: { changed: false } });

  const stale = { ...SERVER, labels: { phase: "off", tier: "gold" }, expected: { labels: { phase: "idle" } } };
  expect(world.run(editResource, stale)).toMatchObject({ events: [], result: { refusal: { reason: "Conflict" } } });
  expect(world.run(editResource, { ...SERVER, labels: { tier: "gold", absent: null } }).events).toEqual([
    { type: "MetadataChanged", entity: "gs/default/a", labels: { tier: "gold" } },
  ]);
  expect(world.server("a").labels).toEqual({ phase: "busy", tier: "gold" });
});

test("a label on a fleet keeps its present spec, and is left to kubectl where Kubernetes owns the fleet", () => {
  const world = new World();
  world.run(applyManifests, readObjects([fleetManifest()]));
  const { spec, generation } = world.state.fleet("fleet/default/arena");
  world.run(scaleResource, { ...FLEET, replicas: 9 });
  expect(world.run(editResource, { ...FLEET, labels: { a: "b" } }).events).toMatchObject([{ spec: { replicas: 9 } }]);
  const refusalOf = (edit) => world.run(editResource, { ...FLEET, ...edit }).result.refusal.message;
  expect(refusalOf({ spec: { value: spec, replaces: generation } })).toContain("has just been changed");
  expect(refusalOf({ uid: "another" })).toContain("another has its name");
  world.given({ type: "ObjectObserved", entity: "fleet/default/arena", uid: "k", version: "1", generation: 1 });
  expect(refusalOf({ labels: { a: null } })).toContain("with kubectl");
});
