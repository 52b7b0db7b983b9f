import { expect, test } from "vitest";
import { UnavailableError } from "../../shared/log/errors.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import { seriesOf } from "../../test/support/metrics.ts";
import { fleetSpec, World } from "../../test/support/world.ts";
import { AllocationMetrics } from "./metrics.ts";

const entity = "fleet/default/arena";
const request = { namespace: "default", scheduling: 0 };
const member = (fleet, source = "local") => ({ source, metadata: { labels: { "agones.dev/fleet": fleet } } });
const count = (fleet, status, multi = false, strategy = "Packed") =>
  `agones_gameserver_allocations_duration_seconds_count{cluster_name=none,fleet_name=${fleet},is_multicluster=${multi},scheduling_strategy=${strategy},status=${status}}`;

test("requests are counted by outcome, under a fleet's name only while it exists here", async () => {
  const metadata = { labels: {}, annotations: {} };
  const world = new World().given({ type: "FleetApplied", entity, uid: "f", metadata, spec: fleetSpec(1) });
  const metrics = new AllocationMetrics(world);
  const reply = member("arena");
  expect(await metrics.measure({ ...request, scheduling: 1 }, async () => reply)).toBe(reply);
  await metrics.measure(request, async () => member("unknown"));
  await metrics.measure({ ...request, multiClusterSetting: { enabled: true } }, async () => member("arena", "far:443"));
  const errors = [new RpcError(Code.ResourceExhausted, ""), new RpcError(Code.Invalid, ""), new UnavailableError("")];
  for (const error of errors) await expect(metrics.measure(request, () => Promise.reject(error))).rejects.toBe(error);
  expect(seriesOf(await metrics.text())).toMatchObject({
    [count("arena", "Allocated", false, "Distributed")]: 1,
    [count("none", "Allocated")]: 1,
    [count("none", "Allocated", true)]: 1,
    [count("none", "UnAllocated")]: 1,
    [count("none", "none")]: 1,
    [count("none", "error")]: 1,
  });
  world.given({ type: "FleetDeleted", entity });
  expect(await metrics.text()).not.toContain("arena");
});
