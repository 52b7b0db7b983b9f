import { expect, test } from "vitest";
import { crdFiles } from "../../infra/generate/crds.ts";
import { autoscalerManifest, fleetManifest, readObjects, setManifest } from "../../test/support/manifests.ts";
import { World } from "../../test/support/world.ts";
import { checkManifest } from "../agones/check-manifest.ts";
import { describeCause } from "../agones/metadata.ts";
import { applyManifests, scaleResource } from "./apply.ts";

const MOST = 100_000;
const buffer = (fields) => ({ type: "Buffer", buffer: { bufferSize: 1, maxReplicas: 2 ** 31 - 1, ...fields } });
const scheduled = (policy) => ({ type: "Chain", chain: [{ type: "Schedule", schedule: { policy } }] });

test.each([
  ["spec.replicas", (replicas) => fleetManifest({ replicas })],
  ["spec.replicas", (replicas) => setManifest({ replicas })],
  ["rollingUpdate.maxSurge", (maxSurge) => fleetManifest({ strategy: { rollingUpdate: { maxSurge } } })],
  ["buffer.bufferSize", (bufferSize) => autoscalerManifest(buffer({ bufferSize }))],
  ["buffer.minReplicas", (minReplicas) => autoscalerManifest(buffer({ minReplicas }))],
  ["schedule.policy.buffer.minReplicas", (minReplicas) => autoscalerManifest(scheduled(buffer({ minReplicas })))],
])("%s may be 100,000, and no more", (path, manifestWith) => {
  expect(checkManifest(manifestWith(MOST)).causes).toEqual([]);
  for (const count of [MOST + 1, 2_000_000_000]) {
    const causes = checkManifest(manifestWith(count)).causes.map(describeCause);
    expect(causes).toEqual([expect.stringMatching(new RegExp(`${path}: .*\\b${MOST}\\b`))]);
  }
});

test.each([
  ["fleet", fleetManifest()],
  ["gss", setManifest()],
])("a %s is scaled up to the limit, and no further", (kind, manifest) => {
  const world = new World();
  world.run(applyManifests, readObjects([manifest]));
  const scale = (replicas) => world.run(scaleResource, { kind, namespace: "default", name: "arena", replicas });
  expect(scale(MOST + 1)).toEqual({
    events: [],
    result: { refusal: { reason: "Invalid", message: "replicas must be a whole number from 0 to 100000" } },
  });
  expect(scale(MOST).events).toMatchObject([{ to: MOST }]);
});

test.each(["fleets", "gameserversets"])("the CRD of %s holds the limit, since /scale passes no webhook", (plural) => {
  expect(crdFiles()[`${plural}.agones.dev.yaml`]).toMatch(/replicas:\s+type: integer\s+minimum: 0\s+maximum: 100000\n/);
});
