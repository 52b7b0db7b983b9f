import { expect, test, vi } from "vitest";
import { applyManifests } from "../../../shared/domain/apply.ts";
import { fleetConditions } from "../../../shared/domain/fleet-conditions.ts";
import { isLeaving } from "../../../shared/domain/game-server.ts";
import { readObjects, setManifest } from "../../../test/support/manifests.ts";
import { becomesReady, fleetSpec, World } from "../../../test/support/world.ts";
import { fleetController } from "./fleet.ts";
import { setController } from "./set.ts";

// The real limit would take minutes to reach.
vi.mock("../../../shared/agones/names.ts", async (original) => ({ ...(await original()), MAX_REPLICAS: 70 }));

const HUGE = 2_000_000_000;
const entity = "fleet/default/f";
const staying = (world) => [...world.state.all("gs")].filter((server) => !isLeaving(server));
const settle = (world) => world.settle(fleetController, setController);

function logged(mode) {
  const spec = fleetSpec(HUGE, {
    strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: HUGE, maxUnavailable: 1 } },
  });
  spec.template.metadata.labels = { mode };
  return { type: "FleetApplied", entity, uid: "f", metadata: { labels: {}, annotations: {} }, spec };
}

test("a fleet that was logged with a huge size and surge stops at the limit, and says so", () => {
  const world = new World().given(logged("first"));
  settle(world);
  expect(staying(world)).toHaveLength(70);
  world.given(...staying(world).map(({ key }) => becomesReady(key)));
  expect(settle(world)).toEqual([]);
  expect(fleetConditions(world.state, world.state.fleet(entity))[0]).toMatchObject({
    status: "True",
    message: expect.stringMatching(/^70 of 70 .*; its size is limited to 70$/),
  });
  settle(world.given(logged("second")));
  expect(staying(world).filter(({ labels }) => labels.mode === "second")).toHaveLength(70);
});

test("so does a set without a fleet", () => {
  const world = new World();
  world.run(applyManifests, readObjects([setManifest()]));
  settle(world.given({ type: "GameServerSetScaled", entity: "gss/default/arena", from: 2, to: HUGE }));
  expect(staying(world)).toHaveLength(70);
});
