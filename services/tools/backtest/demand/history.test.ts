import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { State } from "../../../../shared/domain/state.ts";
import { FLEET } from "../../../../test/support/game-fleet.ts";
import { buffer, ScaledFleet } from "../../../../test/support/scaled-fleet.ts";
import { START_MS } from "../../../../test/support/world.ts";
import { openRecording } from "../../cli/recordings.ts";
import { readDemandHistory } from "./history.ts";

/** Gives each request as `[seconds after the start, seconds that its match lasts]`. */
async function demandOf({ world }, query = {}) {
  const { records, now: endMs } = world;
  const recording = { base: new State("world"), records, position: records.length, endMs };
  const { requests, ...rest } = await readDemandHistory(recording, { fleet: FLEET, ...query });
  const inSeconds = (timeMs, index) => [(timeMs - START_MS) / 1000, requests.lengthsMs[index] / 1000];
  return { requests: [...requests.timesMs].map(inSeconds), ...rest };
}

/** Its one server is taken at 10 s, for a match that the test may end. */
function emptiedFleet() {
  const fleet = new ScaledFleet(buffer(1));
  const { server } = fleet.wait(10).request();
  return { fleet: fleet.check(), server };
}

test("a waiter counts once, from when it asked, with the length of the match that it got", async () => {
  const { fleet, server } = emptiedFleet();
  const waiter = fleet.wait(5).request({ waitSeconds: 120 });
  fleet.report().wait(35).start();
  waiter.attempt();
  fleet.wait(1).report().wait(49).finish(server).wait(100).finish(waiter.server);
  const { requests, startTimes, notes } = await demandOf(fleet);
  expect(requests).toEqual([
    [10, 90],
    [15, 150],
  ]);
  expect([...startTimes.takesMs]).toEqual([40_000]);
  expect(notes).toEqual([]);
  expect((await demandOf(fleet, { sinceMs: START_MS + 11_000 })).requests).toEqual([[15, 150]]);
  expect((await demandOf(fleet, { untilMs: START_MS + 20_000 })).requests).toEqual(requests);
  expect((await demandOf(fleet, { untilMs: START_MS + 11_000 })).requests).toEqual([[10, 90]]);
});

test.each([20, 200])("retries under one key are one request, if it is served after %i s", async (seconds) => {
  const { fleet } = emptiedFleet();
  for (let tries = 0; tries < 3; tries++) {
    fleet.wait(1).request({ key: "party" });
    fleet.report();
  }
  fleet.wait(seconds).start().request({ key: "party" });
  expect((await demandOf(fleet.report())).requests.map(([start]) => start)).toEqual([10, 11]);
});

test("a request that never got a server plays for the median length, and a running match to the end", async () => {
  const { fleet, server } = emptiedFleet();
  fleet.wait(5).request({ key: "gave-up" });
  fleet.report().wait(25).finish(server).check().start().wait(60).request();
  const { requests, notes } = await demandOf(fleet.wait(900));
  expect(requests).toEqual([
    [10, 30],
    [15, 30],
    [100, 900],
  ]);
  expect(notes).toEqual([
    "1 of the matches had not ended. Each plays at least until the history ends.",
    "1 request never got a server of this fleet. Each plays for the median length, 30 s.",
  ]);
});

test("refusals without a key each count, with a warning, unless they are said to be retries", async () => {
  const { fleet } = emptiedFleet();
  for (let tries = 0; tries < 30; tries++) {
    fleet.wait(1).request();
    fleet.report();
  }
  fleet.wait(1).start().request();
  const { requests, notes } = await demandOf(fleet);
  expect(requests).toHaveLength(32);
  expect(notes.at(-1)).toMatch(/^30 refusals had no idempotency key.*--refusals-are-retries/);
  expect((await demandOf(fleet, { refusalsAreRetries: true })).requests.map(([start]) => start)).toEqual([10, 11]);
});

test("a fleet that is absent, or had no request, is refused", async () => {
  const fleet = new ScaledFleet(buffer(1));
  await expect(demandOf(fleet)).rejects.toThrow("fleet/default/f had no request");
  await expect(demandOf(fleet, { fleet: "fleet/default/g" })).rejects.toThrow(/g is not in.*it has fleet\/default\/f$/);
});

test("an archive of format 1 gives matches and start times", async () => {
  const path = fileURLToPath(new URL("../../../../infra/example/incident.gz", import.meta.url));
  const demand = await readDemandHistory(await openRecording(path, {}), { fleet: "fleet/default/arena" });
  expect(demand.requests.timesMs).toHaveLength(3);
  expect(demand.notes[0]).toMatch(/^2 of the matches had not ended/);
  expect(demand.notes[1]).toMatch(/format level 1, has no missed requests/);
  expect(Math.max(...demand.startTimes.takesMs)).toBe(2_673);
});
