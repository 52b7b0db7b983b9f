import { expect, test } from "vitest";
import { applyManifests } from "../../shared/domain/apply.ts";
import { DEFAULT_SETTINGS as settings } from "../../shared/settings/settings.ts";
import { autoscalerManifest, fleetManifest, readObjects } from "../../test/support/manifests.ts";
import { silentLogger as logger } from "../../test/support/services.ts";
import { STEPS_MS, steppedClock } from "../../test/support/stepped-clock.ts";
import { World } from "../../test/support/world.ts";
import { AutoscalerRunner } from "./runner.ts";

test.each(STEPS_MS)("the time to the next sync is the same when the wall clock steps by %i ms", async (stepMs) => {
  const world = new World();
  const policy = { type: "Buffer", buffer: { bufferSize: 2, maxReplicas: 10 } };
  world.run(applyManifests, readObjects([fleetManifest(), autoscalerManifest(policy)]));
  const clock = steppedClock();
  const writer = { commit: async (rule, input) => world.run(rule, input) };
  const context = { reader: world, writer, clock, logger, settings };
  const runner = new AutoscalerRunner(context, world.state.get("fas", "fas/default/scaler"), () => {});
  const waitMs = async () => (await runner.step()) - clock.now();

  expect(await waitMs()).toBe(30_000);
  await clock.runFor(10_000);
  clock.step(stepMs);
  expect(await waitMs()).toBe(20_000);
  runner.close();
});
