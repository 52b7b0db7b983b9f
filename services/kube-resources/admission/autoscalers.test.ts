import { expect, test } from "vitest";
import { applyManifests } from "../../../shared/domain/apply.ts";
import { autoscalerManifest, fleetManifest, readObjects } from "../../../test/support/manifests.ts";
import { World } from "../../../test/support/world.ts";
import { mutate, validate } from "./review.ts";
import { withWarnings } from "./warnings.ts";

const scaler = (bufferSize) => autoscalerManifest({ type: "Buffer", buffer: { bufferSize, maxReplicas: 9 } });

test("a new FleetAutoscaler gets its defaults, and a bad one is refused in its own group", () => {
  const { patch } = mutate({ operation: "CREATE", object: scaler(2) });
  expect(JSON.parse(Buffer.from(patch, "base64").toString()).find(({ path }) => path === "/spec").value).toEqual({
    fleetName: "arena",
    sync: { type: "FixedInterval", fixedInterval: { seconds: 30 } },
    policy: { type: "Buffer", buffer: { bufferSize: 2, minReplicas: 0, maxReplicas: 9 } },
  });
  expect(validate({ operation: "CREATE", object: scaler(-1) }).status.details).toMatchObject({
    group: "autoscaling.agones.dev",
    causes: [{ field: "spec.policy.buffer.bufferSize" }],
  });
});

test("editing or scaling a fleet warns, but only under an autoscaler", () => {
  const world = new World();
  const update = { operation: "UPDATE", resource: { resource: "fleets" }, namespace: "default", name: "arena" };
  const scale = { metadata: {}, spec: { replicas: 2 } };
  const warnings = () =>
    [
      { ...update, object: fleetManifest({ replicas: 3 }), oldObject: fleetManifest() },
      { ...update, subResource: "scale", object: scale, oldObject: scale },
      { ...update, object: fleetManifest({}, { labels: { a: "b" } }), oldObject: fleetManifest() },
    ].map((request) => withWarnings(world.state, request, validate(request)).warnings);
  world.run(applyManifests, readObjects([fleetManifest()]));
  expect(warnings()).toEqual([undefined, undefined, undefined]);
  world.run(applyManifests, readObjects([scaler(2)]));
  const warning = [expect.stringContaining("FleetAutoscaler scaler owns")];
  expect(warnings()).toEqual([warning, warning, undefined]);
});
