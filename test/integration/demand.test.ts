// Scaling by demand on a real stack, with the example game and two allocators.
import { afterAll, beforeAll, expect, test } from "vitest";
import { AVAILABILITY_TARGET_ANNOTATION, SCALE_DOWN_DELAY_ANNOTATION } from "../../shared/agones/names.ts";
import { fromFleet, grpcAllocator, NO_CAPACITY, restAllocator } from "../support/allocation.ts";
import { exampleFleet, startFleets } from "../support/fleets.ts";
import { say } from "../support/game.ts";
import { autoscalerManifest } from "../support/manifests.ts";
import { serve } from "../support/services.ts";

let fleets;
let rest;
const cleanUps = [];
beforeAll(async () => {
  fleets = await startFleets({}, (cleanUp) => cleanUps.unshift(cleanUp));
  rest = restAllocator(fleets.stack.endpoints);
});
afterAll(async () => {
  for (const cleanUp of cleanUps) await cleanUp();
});

const waits = { "matchyard-wait-seconds": "150" };
const endMatch = ({ reply }) => say(reply.address, reply.ports[0].port, "EXIT");
const loggedFor = (name, type) => fleets.logged(type).filter(({ entity }) => entity.includes(`/default/${name}`));
const sumOf = (name, field) => loggedFor(name, "UnmetDemandCounted").reduce((sum, event) => sum + event[field], 0);

async function scaledFleet(name, buffer, annotations = {}) {
  const spec = { fleetName: name, sync: { fixedInterval: { seconds: 1 } } };
  await fleets.apply(
    exampleFleet(name, 0),
    autoscalerManifest({ type: "Buffer", buffer }, { name, annotations }, spec),
  );
  await expect.poll(() => fleets.log.state.get("fas", `fas/default/${name}`).status?.ableToScale).toBe(true);
}

test("an empty fleet starts servers for waiters up to its maximum, and is empty again after their matches", async () => {
  await scaledFleet("zero", { bufferSize: 0, minReplicas: 0, maxReplicas: 2 });
  const other = grpcAllocator((await serve("allocator", fleets.stack.nats)).endpoints);
  const answers = [];
  const calls = [rest, other, other].map(async (allocate) =>
    answers.push(await allocate(fromFleet("zero"), { headers: waits })),
  );
  await expect.poll(() => [answers.length, sumOf("zero", "served")]).toEqual([2, 2]);
  await endMatch(answers[0]);
  await Promise.all(calls);
  await expect.poll(() => sumOf("zero", "served")).toBe(3);
  await Promise.all(answers.slice(1).map(endMatch));

  await expect.poll(() => [fleets.size("zero"), fleets.status("zero").replicas]).toEqual([0, 0]);
  expect(Math.max(...loggedFor("zero", "FleetScaled").map(({ to }) => to))).toBe(2);
  expect([sumOf("zero", "missed"), sumOf("zero", "refusals")]).toEqual([3, 0]);
});

test("a request that does not wait finds a server on a retry, and one that never returns leaves none behind", async () => {
  await scaledFleet("retry", { bufferSize: 0, maxReplicas: 5 });
  const retry = () => rest(fromFleet("retry"), { headers: { "idempotency-key": "match-1" } });
  expect((await retry()).code).toBe(NO_CAPACITY);
  await expect.poll(async () => (await retry()).code).toBe(0);
  await expect.poll(() => sumOf("retry", "served")).toBe(1);
  expect(sumOf("retry", "missed")).toBe(1);

  await scaledFleet("left", { bufferSize: 0, maxReplicas: 5 }, { [SCALE_DOWN_DELAY_ANNOTATION]: "5s" });
  expect((await rest(fromFleet("left"))).code).toBe(NO_CAPACITY);
  await expect.poll(() => loggedFor("left", "ShutdownRequested")).toMatchObject([{ reason: "ScaledDown" }]);
  expect([fleets.size("left"), loggedFor("left", "Readied").length]).toEqual([0, 1]);
});

test("with a buffer of 2, a match that ends leaves the same two Ready servers, and starts none", async () => {
  await scaledFleet("warm", { bufferSize: 2, maxReplicas: 9 });
  const match = await rest(fromFleet("warm"), { headers: waits });
  await expect.poll(() => fleets.status("warm")).toMatchObject({ readyReplicas: 2, allocatedReplicas: 1 });
  await endMatch(match);
  await expect.poll(() => [fleets.size("warm"), loggedFor("warm", "GameServerDeleted").length]).toEqual([2, 1]);
  expect(loggedFor("warm", "GameServerCreated")).toHaveLength(3);
  expect(loggedFor("warm", "ShutdownRequested")).toMatchObject([
    { entity: `gs/default/${match.reply.gameServerName}` },
  ]);
});

test("a flood of refusals is counted in full, in at most one event a second", async () => {
  await fleets.apply(exampleFleet("empty", 0));
  const startedMs = performance.now();
  for (let round = 0; round < 10; round++)
    await Promise.all(Array.from({ length: 30 }, () => rest(fromFleet("empty"))));
  await expect.poll(() => [sumOf("empty", "missed"), sumOf("empty", "refusals")]).toEqual([300, 300]);
  expect(loggedFor("empty", "UnmetDemandCounted").length).toBeLessThan(2 + (performance.now() - startedMs) / 1000);
});

test("an availability target gives its size in a sentence, and the log verifies", async () => {
  await scaledFleet("target", { bufferSize: 1, maxReplicas: 3 }, { [AVAILABILITY_TARGET_ANNOTATION]: "99.9%" });
  await rest(fromFleet("target"), { headers: waits });
  await expect.poll(() => fleets.size("target")).toBeGreaterThan(1);
  expect(await fleets.run("explain", "fleet/target")).toMatch(
    /requests? a minute and [\d.]+ s to start need \d+ Ready/,
  );

  const report = await fleets.stack.json("replay", "--verify");
  expect(report).toMatchObject({ ok: true, skippedCount: 0, verified: { "count-unmet-demand": expect.any(Number) } });
});
