// Cases that can be worked out by hand. Servers take 60 s to start, unless a test says otherwise.
import { expect, test } from "vitest";
import { backtest, poissonDemand } from "../../../../test/support/backtests.ts";
import { fleetManifest } from "../../../../test/support/manifests.ts";
import { buffer } from "../../../../test/support/scaled-fleet.ts";
import { START_MS, templateSpec } from "../../../../test/support/world.ts";
import { constantStartTime } from "../demand/demand.ts";

const at = (times, length = 7_200) => times.map((time) => [time, length]);
const hours = (seconds) => expect.closeTo(seconds / 3_600, 3);

test("the buffer is full at the first request, and each server that is taken is replaced at once", () => {
  expect(backtest(buffer(2), at([0, 600, 3_600])).result).toEqual({
    name: "scaler",
    requests: 3,
    missed: 0,
    idleServerHours: hours(2 * 3_600 - 2 * 60),
    startingServerHours: hours(2 * 60),
    allocatedServerHours: hours(3_600 + 3_000),
    serversStarted: 3,
    peakServers: 5,
    meanWaitSeconds: 0,
    p95WaitSeconds: 0,
    longestWaitSeconds: 0,
    unserved: 0,
  });
});

test("requests that miss take the next servers in order of arrival, even after the last request", () => {
  const { result, series } = backtest(buffer(1), at([0, 10, 20]));
  expect(result).toMatchObject({ missed: 2, meanWaitSeconds: (50 + 100) / 2, longestWaitSeconds: 100, unserved: 0 });
  expect(series.missed.flatMap((count, second) => (count > 0 ? second : []))).toEqual([10, 19]);
});

test("a server that is Ready at the moment of a request is in time", () => {
  expect(backtest(buffer(1), at([0, 60])).result.missed).toBe(0);
  expect(backtest(buffer(1), at([0, 59.999])).result.missed).toBe(1);
});

test("the warm-up is played but not counted", () => {
  const { result } = backtest(buffer(1), at([0, 10, 1_000, 1_010, 2_000]), { warmUpSeconds: 1_000 });
  expect(result).toMatchObject({ requests: 3, missed: 1, serversStarted: 3, idleServerHours: hours(2_000 - 1_120) });
});

test("the end of a match starts no server", () => {
  const { result } = backtest(buffer(2), at([0, 1_000], 305));
  expect(result).toMatchObject({ serversStarted: 2, allocatedServerHours: hours(305), startingServerHours: hours(60) });
});

test("a match runs for its whole length from when it gets its server", () => {
  // With room for one server, the matches run from 0 to 100, from 160 to 260, and from 320.
  expect(backtest(buffer(1, 0, 1), at([0, 1, 2], 100)).result.longestWaitSeconds).toBe(318);
});

test("a buffer of 0 starts a server for each request, and reports its misses once a second", () => {
  const { result } = backtest(buffer(0), at([0, 0.25, 3_600]));
  expect(result).toMatchObject({ missed: 3, idleServerHours: 0, serversStarted: 3, longestWaitSeconds: 60.75 });
});

test("a scale-down delay has a finished match's server replaced, and removed when the delay is over", () => {
  const annotations = { "matchyard.dev/scale-down-delay": "10m" };
  const { result } = backtest(buffer(1), at([0, 3_600], 100), { annotations });
  // The replacement is Ready at 160 s. The delay runs from the sync at 120 s.
  expect(result.idleServerHours).toEqual(hours(3_600 - 60 + (720 - 160)));
});

test("a queue longer than an allocator holds is served whole, or else counted as never served", () => {
  const flood = at(Array(1_200).fill(0), 30 * 86_400);
  // The first 1,000 get their servers after one start, and the others after a second.
  expect(backtest(buffer(0, 0, 5_000), flood).result).toMatchObject({ missed: 1_200, meanWaitSeconds: 70 });
  const { result } = backtest(buffer(0, 0, 1), flood);
  expect(result).toMatchObject({ missed: 1_200, unserved: 1_199, longestWaitSeconds: 86_400 });
});

test("a server takes the start time that holds when it is made", () => {
  const startTimes = { fromMs: [START_MS, START_MS + 500_000], takesMs: [10_000, 240_000] };
  const { result } = backtest(buffer(1), at([0, 20, 1_000, 1_020]), { startTimes });
  expect(result).toMatchObject({ missed: 1, longestWaitSeconds: 220 });
});

test("times may count from 0, and servers may start at once", () => {
  const fromZero = at([0, 10, 3_600].map((time) => time - START_MS / 1000));
  expect(backtest(buffer(1), fromZero).result).toMatchObject({ missed: 1, idleServerHours: hours(3_600 - 120) });
  const { result } = backtest(buffer(1), fromZero, { startTimes: constantStartTime(0) });
  expect(result).toMatchObject({ missed: 0, idleServerHours: hours(3_600) });
});

test.each(["Counter", "List"])("a match fills its server's %s", (type) => {
  const field = type.toLowerCase();
  const policy = (bufferSize) => ({ type, [field]: { key: "players", bufferSize, maxCapacity: 1_000 } });
  const spec = templateSpec({ [`${field}s`]: { players: { capacity: 10 } } });
  const requests = at([0, 10, 20, 3_600]);
  const { result } = backtest(buffer(2), requests);
  expect(result.missed).toBe(1);
  expect(backtest(policy(20), requests, { fleets: [fleetManifest({ template: { spec } })] }).result).toEqual(result);
  expect(backtest(policy(2), requests).result).toEqual(result);
  expect(backtest(policy(20), requests, { fleets: [fleetManifest()] }).result).toMatchObject({
    missed: 2,
    warning: `${type}: the fleet's template has no ${field} "players"`,
  });
});

test("a schedule in a chain goes by the demand's clock", () => {
  const between = { start: "2026-01-01T01:00:00Z", end: "2026-01-01T02:00:00Z" };
  const chain = [
    { id: "event", type: "Schedule", schedule: { between, policy: buffer(5) } },
    { id: "usual", ...buffer(1) },
  ];
  const { result } = backtest({ type: "Chain", chain }, at([0, 4_000, 4_001, 4_002, 9_000, 9_001]));
  expect(result).toMatchObject({ missed: 1, longestWaitSeconds: 59 });
});

test("two runs give the same result", () => {
  const demand = poissonDemand(3_600, () => 5);
  const annotations = { "matchyard.dev/availability-target": "90%" };
  expect(backtest(buffer(1), demand, { annotations })).toEqual(backtest(buffer(1), demand, { annotations }));
});

test("a webhook is refused, even inside a chain", () => {
  const chain = [{ id: "ask", type: "Webhook", webhook: { url: "http://127.0.0.1:1/scale" } }];
  expect(() => backtest({ type: "Chain", chain }, at([0]))).toThrow(
    "FleetAutoscaler scaler: a back-test calls no webhook or module, so it cannot try a Webhook policy",
  );
});
