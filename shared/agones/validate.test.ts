import { expect, test } from "vitest";
import { removal } from "../../services/lifecycle/rules/removal.ts";
import { readObjects } from "../../test/support/manifests.ts";
import { typesOf, World } from "../../test/support/world.ts";
import { applyManifests, deleteResource } from "../domain/apply.ts";
import { listViews } from "../domain/views.ts";

const policy = (connectionInfo = {}, spec = {}) => ({
  apiVersion: "multicluster.agones.dev/v1",
  kind: "GameServerAllocationPolicy",
  metadata: { name: "east" },
  spec: {
    priority: 1,
    weight: 2n ** 63n - 1n,
    connectionInfo: { namespace: "default", allocationEndpoints: ["a.example", "[::1]:8443"], ...connectionInfo },
    ...spec,
  },
});

test("a policy is applied, shown as it was written, applied again unchanged, and deleted", () => {
  const world = new World();
  world.run(applyManifests, readObjects([policy()]));
  const views = listViews(world.state, "gsap");
  expect(views).toMatchObject([policy()]);
  expect(world.run(applyManifests, readObjects(views)).events).toEqual([]);
  world.run(deleteResource, { kind: "gsap", namespace: "default", name: "east" });
  expect(typesOf(world.settle(removal))).toEqual(["AllocationPolicyDeleted"]);
});

test.each([
  [policy({}, { priority: -1 }), "spec.priority"],
  [policy({ allocationEndpoints: [] }), "leave it out to mean this cluster"],
  [policy({ allocationEndpoints: ["https://a.example"] }), "is not HOST or HOST:PORT"],
  [policy({ secretName: "../other" }), "is not the name of a Secret"],
  [policy({ serverCa: "bm90IGEgY2VydGlmaWNhdGU=" }), "must be a PEM certificate"],
])("a wrong policy is refused with the cause: %#", (wrong, cause) => {
  expect(() => readObjects([wrong])).toThrow(cause);
});
