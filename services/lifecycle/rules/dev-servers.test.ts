import { expect, test } from "vitest";
import { applyManifests } from "../../../shared/domain/apply.ts";
import { fleetManifest, readObjects, serverManifest } from "../../../test/support/manifests.ts";
import { templateSpec, typesOf, World } from "../../../test/support/world.ts";
import { fleetController } from "../../fleet/rules/fleet.ts";
import { setController } from "../../fleet/rules/set.ts";
import { lifecycle } from "./lifecycle.ts";
import { lifecyclePolicy } from "./policy.ts";

const AUTO = "agones.dev/auto-ready";
const RECYCLE = "agones.dev/recycle-gs";
const entity = "gs/default/arena";
const why = { reason: "Edited", message: "" };
const shutdown = { type: "ShutdownRequested", entity, ...why };
const ports = [{ portPolicy: "Static", hostPort: 7777, containerPort: 7777 }];
const dev = (annotations) => ({ "agones.dev/dev-address": "192.0.2.7", ...annotations });
const manifest = (annotations, labels = {}) => serverManifest({ ports }, { annotations: dev(annotations), labels });
const fleetOf = (annotations, replicas = 1) =>
  fleetManifest({
    replicas,
    template: { metadata: { annotations: dev(annotations) }, spec: templateSpec({ ports }) },
  });

function worldOf(object, devAutoReady = false) {
  const world = new World();
  world.run(lifecyclePolicy.rule, { portRanges: {}, devAutoReady });
  world.run(applyManifests, readObjects([object]));
  world.settle(lifecycle);
  return world;
}

test.each([
  [{}, false, "Scheduled"],
  [{}, true, "Ready"],
  [{ [AUTO]: "TRUE" }, false, "Ready"],
  [{ [AUTO]: "False" }, true, "Scheduled"],
])("with %j and devServers.autoReady=%s, it comes to %s", (annotations, setting, state) => {
  expect(worldOf(manifest(annotations), setting).server("arena").state).toBe(state);
});

test.each([
  [{}, shutdown, ["GameServerDeletionRequested", "GameServerDeleted"]],
  [{ [RECYCLE]: "true" }, shutdown, ["GameServerRecycled"]],
  [{ [RECYCLE]: "True", [AUTO]: "true" }, shutdown, ["GameServerRecycled", "Readied"]],
  [{ [RECYCLE]: "true" }, { ...shutdown, type: "MarkedUnhealthy" }, ["GameServerRecycled"]],
  [{ [RECYCLE]: "true" }, { ...shutdown, type: "GameServerDeletionRequested" }, ["GameServerDeleted"]],
])("with %j, %j leads to %j", (annotations, event, types) => {
  expect(typesOf(worldOf(manifest(annotations)).given(event).settle(lifecycle))).toEqual(types);
});

test("an allocation cannot turn recycling off, and a manifest applied after the reset takes effect whole", () => {
  const world = worldOf(manifest({ [RECYCLE]: "true" }, { map: "dust" }));
  world.given({ type: "Allocated", entity, via: "allocator", annotations: { [RECYCLE]: "no" } }, shutdown);
  expect(typesOf(world.settle(lifecycle))).toEqual(["GameServerRecycled"]);
  world.run(applyManifests, readObjects([manifest({ [AUTO]: "true" }, { map: "ice" })]));
  world.settle(lifecycle);
  expect(world.server("arena")).toMatchObject({ state: "Ready", labels: { map: "ice" } });
  expect(world.server("arena").annotations).not.toHaveProperty([RECYCLE]);
});

test("a member that its set removes is deleted", () => {
  const world = worldOf(fleetOf({ [RECYCLE]: "true" }));
  const settle = () => [fleetController, setController, lifecycle].flatMap((one) => typesOf(world.settle(one)));
  expect(settle()).toContain("AddressAssigned");
  world.run(applyManifests, readObjects([fleetOf({ [RECYCLE]: "true" }, 0)]));
  expect(settle()).not.toContain("GameServerRecycled");
  expect([...world.state.all("gs")]).toEqual([]);
});

test.each([AUTO, RECYCLE])("%s is true or false", (key) => {
  const cause = `metadata.annotations["${key}"]: must be "true" or "false", not "yes"`;
  expect(() => readObjects([manifest({ [key]: "yes" })])).toThrow(cause);
  expect(() => readObjects([fleetOf({ [key]: "yes" })])).toThrow(`spec.template.${cause}`);
});
