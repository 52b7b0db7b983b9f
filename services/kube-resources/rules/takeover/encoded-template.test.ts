import { describe, expect, test } from "vitest";
import { adopted, fleet, found, server, set, withPod } from "../../../../test/support/agones-objects.ts";
import { fleetController } from "../../../fleet/rules/fleet.ts";
import { adoptObject } from "../import.ts";

/** The adopted set becomes the first revision as it is. */
const FIRST_REVISION = { type: "RolloutStarted", entity: "fleet/default/duel", revision: 1, set: "gss/default/duel-a" };

describe("the adoption of a fleet", () => {
  test("knows the active set by what Go makes of the fleet's template, and tells it from one that differs in a zero", () => {
    const cores = (more) => [{ name: "CORES", valueFrom: { resourceFieldRef: { resource: "limits.cpu", ...more } } }];
    const written = { env: cores({}), stdin: false, volumeMounts: [{ name: "v", mountPath: "/v", readOnly: false }] };
    const printed = { env: cores({ divisor: "0" }), volumeMounts: [{ name: "v", mountPath: "/v" }] };
    const volumes = (emptyDir) => ({ volumes: [{ name: "v", emptyDir }] });
    const tokenless = { automountServiceAccountToken: false };
    const world = adopted(
      withPod(set("duel-0", 0), printed, volumes({ sizeLimit: "1Gi" })),
      withPod(set("duel-a", 1), printed, { ...volumes({ sizeLimit: "1Gi" }), ...tokenless }),
      server("a", "Ready"),
      withPod(fleet(1), written, { ...volumes({ sizeLimit: "1024Mi", medium: "" }), ...tokenless }),
    );
    expect(world.settle(fleetController)).toMatchObject([
      FIRST_REVISION,
      { entity: "gss/default/duel-0", reason: "Drained" },
    ]);
  });

  const claim = (storage) => ({
    volumes: [{ name: "v", ephemeral: { volumeClaimTemplate: { spec: { resources: { requests: { storage } } } } } }],
  });
  const spread = (labelSelector) => ({
    topologySpreadConstraints: [{ maxSkew: 1, topologyKey: "zone", whenUnsatisfiable: "DoNotSchedule", labelSelector }],
  });
  test.each([
    ["a pod's own limit", { resources: { limits: { cpu: 1 } } }, { resources: { limits: { cpu: "1" } } }],
    ["a request of 0", { resources: { requests: { cpu: 0 } } }, { resources: { requests: { cpu: "0" } } }],
    ["its overhead", { overhead: { cpu: "0.25" } }, { overhead: { cpu: "250m" } }],
    ["a volume's size", claim("1024Mi"), claim("1Gi")],
    ["an empty selector", spread({ matchLabels: {} }), spread({})],
  ])("starts no rollout for Go's spelling of %s", (_what, written, printed) => {
    const world = adopted(withPod(set("duel-a", 1), {}, printed), server("a", "Ready"), withPod(fleet(1), {}, written));
    expect(world.settle(fleetController)).toEqual([FIRST_REVISION]);
  });

  test("starts no rollout for a fleet that comes later, once mended or after a recovery", () => {
    const world = adopted(set("duel-a", 1), server("a", "Ready"));
    world.run(adoptObject, found(withPod(fleet(1), { stdin: false })));
    expect(world.state.fleet("fleet/default/duel")).toBeDefined();
    expect(world.settle(fleetController)).toEqual([FIRST_REVISION]);
  });
});
