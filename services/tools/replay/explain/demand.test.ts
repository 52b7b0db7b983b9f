import { expect, test } from "vitest";
import { SHADOW_KEY } from "../../../../shared/domain/takeover.ts";
import { atLevelOne, fullFleet, refuseFor, twoShortages } from "../../../../test/support/demand-stories.ts";
import { FLEET } from "../../../../test/support/game-fleet.ts";
import { recordingOf } from "../../../../test/support/rollout-stories.ts";
import { buffer, ofFleet, SCALER, ScaledFleet } from "../../../../test/support/scaled-fleet.ts";
import { fleetSpec, START_MS } from "../../../../test/support/world.ts";
import { explain } from "./explain.ts";
import { describeScaling } from "./sizes.ts";

const at = (seconds) => START_MS + seconds * 1_000;
const ask = ({ world }, request = {}) => explain(recordingOf(world), { subject: FLEET, ...request });
const TARGET = { annotations: { "matchyard.dev/availability-target": "99%" } };

test("a fleet's answer says how many requests found no server, and for how long", async () => {
  const { answer, timeline } = await ask(twoShortages());
  expect(answer.slice(1, 8)).toEqual([
    "From 2026-01-01T00:00:00Z to 2026-01-01T00:15:00Z, 121 of 122 requests (99.18%) found no Ready server.",
    "1 got a server later, after 90 s; 120 never got a server.",
    "The longest wait was 90 s.",
    "The fleet was short of servers for 3 min 29 s, in 2 shortages.",
    "120 calls were refused. A retry without an idempotency key counts as a new request.",
    "Shortage from 2026-01-01T00:01:40Z to 2026-01-01T00:03:10Z: 90 s, 1 request.",
    "Shortage from 2026-01-01T00:10:01Z to 2026-01-01T00:12:00Z: 1 min 59 s, 120 requests.",
  ]);
  expect(timeline.filter(({ type }) => type === "UnmetDemandCounted")).toMatchObject([
    { count: 2, text: "In fleet f, 1 request found no Ready server; 1 request got a server after 90 s" },
    { count: 120, text: "In fleet f, 120 requests found no Ready server; 120 calls ended without a server" },
  ]);
});

test("a period narrows the counts, and a request that waits at its end is not given up on", async () => {
  const game = twoShortages();
  expect((await ask(game, { sinceMs: at(700), untilMs: at(800) })).demand).toMatchObject({
    requests: 21,
    neverServed: 21,
    shortages: [{ fromMs: at(700), toMs: at(720), missed: 21, ongoing: false }],
  });
  expect((await ask(game, { untilMs: at(180) })).demand).toMatchObject({
    requests: 2,
    missed: 1,
    waiting: 1,
    neverServed: 0,
    longestWaitMs: 80_000,
    shortages: [{ fromMs: at(100), lengthMs: 80_000, ongoing: true }],
  });
  expect((await ask(game, { sinceMs: at(800) })).answer[1]).toMatch(/, no request came\.$/);
});

test("a request that another fleet served is missed by one, and served by the other", async () => {
  const game = fullFleet();
  const metadata = { labels: {}, annotations: {} };
  game.world.given({ type: "FleetApplied", entity: "fleet/default/g", uid: "g", metadata, spec: fleetSpec(1) });
  game.converge().request({ selectors: [ofFleet("f"), ofFleet("g")] });
  expect((await ask(game.report())).demand).toMatchObject({ requests: 2, missed: 1, passedOn: 1, neverServed: 0 });
  expect((await ask(game, { subject: "fleet/default/g" })).demand).toMatchObject({ requests: 1, missed: 0 });
});

test("a log that cannot know says so, and gives no zeros", async () => {
  const game = fullFleet();
  const old = await explain(atLevelOne(recordingOf(game.world)), { subject: FLEET });
  expect(old.answer.join(" ")).toContain(
    "not known how many requests found no server, because a log at format level 1",
  );
  expect(old.demand).toBeUndefined();

  const oldRecords = game.world.records.length;
  const raised = () => atLevelOne(recordingOf(game.world), oldRecords);
  refuseFor(game, 3);
  expect(await explain(raised(), { subject: FLEET })).toMatchObject({
    uncounted: "formatLevel",
    demand: { fromMs: at(2), requests: 3 },
  });
  expect((await explain(raised(), { subject: FLEET, sinceMs: at(3) })).uncounted).toBeUndefined();

  game.world.given({ type: "PolicySet", entity: SHADOW_KEY, settings: { of: "agones" } });
  expect((await ask(game)).answer.join(" ")).toContain("a shadow does not see the requests");
});

test("an autoscaler tells its target, the share achieved and its size, and not each correction", async () => {
  const game = new ScaledFleet(buffer(1), TARGET);
  for (let request = 0; request < 20; request++) {
    game.wait(30).request();
    game.check().wait(5).converge().sync();
  }
  const corrections = new Set(
    game.logged("AutoscalerStatusChanged").map(({ status }) => status.correction?.deviations),
  );
  expect(corrections.size).toBeGreaterThan(10);
  const { answer, timeline } = await ask(game, { subject: SCALER });
  expect(answer.slice(2, 5)).toEqual([
    "Its target is that 99% of requests get a Ready server at once.",
    expect.stringMatching(/, 100% of 20 requests got a Ready server at once\.$/),
    expect.stringMatching(
      /^Its policy now asks for \d+ servers in all: [\d.]+ requests a minute and 5.* s to start need/,
    ),
  ]);
  expect(timeline.map(({ type }) => type)).not.toContain("AutoscalerStatusChanged");
});

const limits = { minReplicas: "4", maxReplicas: "12" };
const rooms = { key: "rooms", count: "5", capacity: "8", allocatedCount: "4" };

test.each([
  [{ allocated: "3", bufferSize: "2", ...limits }, "3 Allocated and a buffer of 2 need 5 servers ("],
  [{ allocated: "8", bufferSize: "20%", ...limits }, "8 Allocated and a buffer of 20% need 10 servers ("],
  [{ allocated: "0", bufferSize: "1", ...limits }, "need 1 server, but minReplicas keeps 4 ("],
  [{ allocated: "11", bufferSize: "2", ...limits }, "need 13 servers, but maxReplicas allows 12 ("],
  [{ ...rooms, bufferSize: "5" }, "rooms has room for 3 more of 8, and the buffer asks for 5 ("],
  [{ ...rooms, bufferSize: "50%" }, "asks for 50% free beside the 4 on Allocated servers ("],
  [{ answer: "7" }, "it asked for 7 servers ("],
  [{ allocated: "3", bufferSize: "0", awaited: "1", ...limits }, ": The policy ("],
  [{ allocated: "?", bufferSize: "?" }, ": The policy ("],
])("a scaling with the inputs %j is worded", (inputs, text) => {
  const event = { type: "FleetScaled", entity: FLEET, autoscaler: SCALER, from: 1, to: 2, message: "The policy" };
  expect(describeScaling({ ...event, inputs })).toContain(text);
});
