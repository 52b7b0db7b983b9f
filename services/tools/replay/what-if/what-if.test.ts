import fc from "fast-check";
import { expect, test } from "vitest";
import { migrationPolicy } from "../../../../shared/domain/migration.ts";
import { State } from "../../../../shared/domain/state.ts";
import { foldRecord } from "../../../../shared/log/fold.ts";
import { DEFAULT_POLICY, Incident } from "../../../../test/scenarios/incident.ts";
import { becomesReady, START_MS, templateSpec } from "../../../../test/support/world.ts";
import { parsePolicies } from "./policies.ts";
import { replayUnder } from "./what-if.ts";

const AGONES = { graceSeconds: 0, allocatedGraceSeconds: 0, confirmations: 1 };
const MATCH = { match: [1, "Allocated"] };

/** `steps` are `[seconds, method, ...arguments]`, or `[seconds, function]`. */
function play(setup, steps, endSeconds) {
  const incident = new Incident(setup);
  for (const [seconds, action, ...rest] of steps) {
    incident.runUntil(seconds);
    if (typeof action === "function") action(incident.world);
    else incident[action](...rest);
  }
  incident.runUntil(endSeconds);
  return incident;
}

function recordingOf({ world }, from = 0) {
  const base = new State("world");
  for (const record of world.records.slice(0, from)) foldRecord(base, record);
  return { base, position: world.state.position, endMs: world.now, records: world.records.slice(from) };
}

const under = async (incident, policy, from) => (await replayUnder(recordingOf(incident, from), [policy])).outcomes[0];
const serverOutcomes = ({ differences }) =>
  differences.map((one) => [one.gameServer, one.recorded, one.replayed, one.match]);
const happens =
  (...events) =>
  (world) =>
    world.given(events.map((event) => ({ entity: "gs/default/match", ...event })));
const why = { reason: "Other", message: "" };
const blip = [
  [10, "lose", 1],
  [30, "restore", 1],
];
const tidyUp = happens(
  { type: "ShutdownRequested", reason: "SdkShutdown", message: "" },
  { type: "PodDeleted", podUid: "pod-gs/default/match" },
  { type: "GameServerDeleted" },
);

test("a grace saves a match, whose recorded removal is left out", async () => {
  const incident = play({ servers: MATCH, policy: AGONES }, [blip[0], [11, tidyUp], blip[1]], 100);
  const outcome = await under(incident, DEFAULT_POLICY);
  expect(serverOutcomes(outcome)).toEqual([["match", "Unhealthy", "Allocated", "saved"]]);
  expect(outcome).toMatchObject({ matchesSaved: 1, matchesLost: 0, unknown: 0 });
});

test("the replacement of a kept server is no difference", async () => {
  const metadata = { labels: {}, annotations: {} };
  const { template: _, ...serverSpec } = play({ servers: MATCH }, [], 0).world.server("match").spec;
  const spec = { replicas: 1, scheduling: "Packed", template: { metadata, spec: templateSpec() } };
  const set = happens({ type: "GameServerSetApplied", entity: "gss/default/s", uid: "s", metadata, spec, serverSpec });
  const member = (name) => {
    const entity = `gs/default/${name}`;
    return happens({ type: "GameServerCreated", entity, uid: name, set: "gss/default/s" }, ...becomesReady(entity));
  };
  const steps = [[0, set], [0, member("first")], ...blip, [31, member("next")], [40, "lose", 1], [45, "restore", 1]];
  const incident = play({ servers: {}, policy: AGONES }, steps, 100);
  expect(incident.world.server("next").state).toBe("Unhealthy");
  expect(serverOutcomes(await under(incident, DEFAULT_POLICY))).toEqual([["first", "Unhealthy", "Ready", undefined]]);
});

test.each([
  ["goes on", [], [["match", "Allocated", "Unhealthy", "lost"]]],
  ["finishes", [[50, tidyUp]], [["match", "Shutdown", "Unhealthy", "lost"]]],
  ["crashes anyway", [[50, happens({ type: "MarkedUnhealthy", ...why })]], []],
  [
    "an operator shuts down anyway",
    [[50, happens({ type: "ShutdownRequested", ...why, reason: "Edited" })]],
    [["match", "Shutdown", "Unhealthy", undefined]],
  ],
  [
    "is never claimed",
    [[50, happens({ type: "ShutdownRequested", ...why, reason: "Unclaimed" })]],
    [["match", "Shutdown", "Unhealthy", undefined]],
  ],
  ["is ended later anyway", [[50, "change", 1, "198.51.100.1"]], []],
  [
    "finishes before a later verdict",
    [
      [40, happens({ type: "Readied", call: { session: "s", number: 1 } })],
      [50, "lose", 1],
    ],
    [["match", "Unhealthy", "Unhealthy", "lost"]],
  ],
])("Agones's rule, on a match that %s", async (_, later, expected) => {
  expect(serverOutcomes(await under(play({ servers: MATCH }, [...blip, ...later], 200), AGONES))).toEqual(expected);
});

test("an outcome is unknown while the suspicion is open, and assumed reads are counted", async () => {
  const incident = play({ servers: MATCH, policy: AGONES }, [blip[0]], 100);
  const outcome = await under(incident, DEFAULT_POLICY);
  expect(serverOutcomes(outcome)).toEqual([["match", "Unhealthy", "unknown", "unknown"]]);
  expect(outcome).toMatchObject({ unknown: 1, matchesSaved: 0, assumedReads: 2, differences: [{ assumedReads: 2 }] });
});

test("no read is assumed during an outage of the runtime", async () => {
  const steps = [blip[0], [11, "runtime", "down"], [300, "runtime", "up"], [300, "restore", 1]];
  const incident = play({ servers: MATCH }, steps, 400);
  const result = await replayUnder(recordingOf(incident), [{ allocatedGraceSeconds: 100 }]);
  expect(result).toMatchObject({ runtimeAwayMs: 260_000, outcomes: [{ differences: [], assumedReads: 0 }] });
});

test("settings that are not given follow the log", async () => {
  const relax = (world) => world.run(migrationPolicy.rule, { ...DEFAULT_POLICY, ...AGONES, confirmations: 1000 });
  const tightened = (steps) => under(play({ servers: MATCH }, steps, 100), { allocatedGraceSeconds: 5 });
  expect((await tightened(blip)).matchesLost).toBe(1);
  expect((await tightened([[5, relax], ...blip])).matchesLost).toBe(0);
});

test("a suspicion in the base keeps its start, and a replay stops where it is told to", async () => {
  const incident = play({ servers: MATCH }, blip, 100);
  const from = incident.world.records.findIndex(({ commits }) => commits[0].rule === "migration") + 1;
  const policy = { allocatedGraceSeconds: 15 };
  const { differences } = await under(incident, policy, from);
  expect(differences[0].details.replayed.time).toBe(new Date(START_MS + 25_000).toISOString());
  const early = await replayUnder(recordingOf(incident), [policy], { until: { timeMs: START_MS + 20_000 } });
  expect(early.outcomes[0].differences).toEqual([]);
});

const node = fc.integer({ min: 1, max: 4 });
const policies = fc.record({
  graceSeconds: fc.constantFrom(0, 7, 60),
  allocatedGraceSeconds: fc.constantFrom(0, 20, 200),
  confirmations: fc.constantFrom(1, 3),
  brakePercent: fc.constantFrom(30, 100),
});
const drills = [
  fc.tuple(fc.constantFrom("lose", "lose", "restore"), node),
  fc.tuple(fc.constant("change"), node, fc.constant("198.51.100.1")),
];
const outage = fc.tuple(fc.constantFrom("runtime", "migration"), fc.constantFrom("up", "down"));
const timeline = (...actions) =>
  fc.array(fc.tuple(fc.integer({ min: 0, max: 50 }), fc.oneof(...actions)), { minLength: 4 }).map((steps) => {
    let seconds = 0;
    return steps.map(([gap, action]) => {
      seconds += gap;
      return [seconds, ...action];
    });
  });
const servers = { a: [1, "Allocated"], b: [1, "Ready"], c: [2, "Allocated"], d: [3, "Reserved"], e: [4, "Ready"] };
const run = (policy, steps) => play({ nodes: 4, servers, policy }, steps, steps.at(-1)[0] + 45);

test("the recorded policy gives no differences and assumes nothing, outages included", async () => {
  const property = fc.asyncProperty(policies, timeline(...drills, outage), async (policy, steps) => {
    expect(await under(run(policy, steps), policy)).toMatchObject({ differences: [], assumedReads: 0 });
  });
  await fc.assert(property, { seed: 3, numRuns: 150 });
});

test("another policy gives the outcomes of really running under it", async () => {
  let differing = 0;
  const property = fc.asyncProperty(policies, policies, timeline(...drills), async (logged, other, steps) => {
    const recorded = run(logged, steps);
    const real = run(other, steps);
    const expected = Object.keys(servers).flatMap((name) => {
      const was = recorded.world.server(name);
      const is = real.world.server(name);
      return was.state === is.state ? [] : [[name, was.state, is.suspicion ? "unknown" : is.state]];
    });
    differing += expected.length;
    expect(serverOutcomes(await under(recorded, other)).map((row) => row.slice(0, 3))).toEqual(expected);
  });
  await fc.assert(property, { seed: 3, numRuns: 150 });
  expect(differing).toBeGreaterThan(50);
});

test("lists make a grid, which one pass sweeps", async () => {
  const grid = parsePolicies(["migration.allocatedGraceSeconds=5,60", "migration.confirmations=[3, 1000]"]);
  const { outcomes } = await replayUnder(recordingOf(play({ servers: MATCH }, blip, 100)), grid);
  expect(outcomes.map(({ settings, matchesLost }) => [...Object.values(settings), matchesLost])).toEqual([
    [5, 3, 1],
    [5, 1000, 0],
    [60, 3, 0],
    [60, 1000, 0],
  ]);
});

test.each([
  [["migration.grace=1"], "unknown setting migration.grace"],
  [["api.port=1"], "unknown setting api.port"],
  [["migration.graceSeconds=1,soon"], "migration.graceSeconds"],
  [["migration.graceSeconds="], "migration.graceSeconds: a value is missing"],
  [["migration.confirmations=0"], "migration.confirmations"],
  [["migration.graceSeconds=1,2,3,4,5,6,7,8,9", "migration.confirmations=1,2,3,4,5,6,7,8"], "at most 64"],
])("%j is refused", (assignments, message) => {
  expect(() => parsePolicies(assignments)).toThrow(message);
});
