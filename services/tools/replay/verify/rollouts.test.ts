import { expect, test } from "vitest";
import { archiveLines } from "../../../../shared/log/archive.ts";
import { GameFleet } from "../../../../test/support/game-fleet.ts";
import {
  CANARY,
  crashUntilBackOff,
  playMatches,
  recordingOf,
  withCanary,
} from "../../../../test/support/rollout-stories.ts";
import { readyServer, templateSpec, World } from "../../../../test/support/world.ts";
import { observeObjectGone } from "../../../kube-resources/rules/import.ts";
import { applyCall } from "../../../sdk-gateway/rules/apply-call.ts";
import { beginRecording } from "../../../shadow/rules/begin.ts";
import { recordGone } from "../../../shadow/rules/objects.ts";
import { recordMissedEnding } from "../../../shadow/rules/servers.ts";
import { redact } from "../redact.ts";
import { verifyRecording } from "./verify.ts";

const rolledBack = playMatches(withCanary(), 8, "2").world;
const crashLooped = crashUntilBackOff(new GameFleet().apply({ build: "2" }), "2")
  .wait(10)
  .converge()
  .wait(10)
  .converge().world;

const key = "gs/default/a";
const server = { key, uid: "uid-a" };
const inMatch = (world = new World()) => world.given(readyServer("a"), { type: "Allocated", entity: key, via: "sdk" });

const shutDown = inMatch();
shutDown.run(applyCall, { server, call: { session: "s", number: 1, allocations: 1, request: { kind: "shutdown" } } });

/** Verifies the log up to its first event of that type, whose commit is altered. */
async function expectCaught(world, type, alter, message) {
  const eventIn = ({ events }) => events.find((event) => event.type === type);
  const position = world.records.findIndex(({ commits }) => eventIn(commits[0])) + 1;
  const records = world.records.slice(0, position);
  const recording = recordingOf({ records, now: records.at(-1).timeMs });
  const [commit] = recording.records.at(-1).commits;
  alter(eventIn(commit), commit);
  const differences = [{ position, message: expect.stringContaining(message) }];
  expect(await verifyRecording(recording)).toMatchObject({ ok: false, differences });
}

test("true verdicts, crash loops and ends of matches verify", async () => {
  const clean = { ok: true, differences: [], changed: [], overdue: [] };
  expect(await verifyRecording(recordingOf(rolledBack))).toMatchObject({ ...clean, verified: { canary: 1 } });
  expect(await verifyRecording(recordingOf(crashLooped))).toMatchObject(clean);
  expect(await verifyRecording(recordingOf(shutDown))).toMatchObject({ ...clean, verified: { "sdk-call": 1 } });
});

const underRule = (rule) => (_event, commit) => Object.assign(commit, { rule });

test.each([
  ["its kind", (event) => Object.assign(event, { type: "CanaryPromoted" }), "the rule gives CanaryRolledBack"],
  ["its counts", ({ evidence }) => Object.assign(evidence.canary, { lost: 9 }), "evidence.canary.lost is 9"],
  ["its odds", ({ evidence }) => Object.assign(evidence, { oddsOfWorse: 61 }), "evidence.oddsOfWorse is 61"],
  ["its policy", ({ evidence }) => Object.assign(evidence.policy, { rollbackOdds: 2 }), "policy.rollbackOdds is 2"],
  ["a rule that is not checked", underRule("import-object"), "not decided by the rule canary"],
  ["a rule that does not exist", underRule("other"), "not decided by the rule canary"],
  ["the operators' rule", underRule("control-rollout"), "not decided by the rule canary"],
])("a rollback is caught if altered in %s", (_what, alter, message) =>
  expectCaught(rolledBack, "CanaryRolledBack", alter, message),
);

test.each([
  ["GameServerSetCrashLooped", (event) => Object.assign(event, { crashed: 99 }), "crashed is 99"],
  ["GameServerSetCrashLooped", (event) => Object.assign(event, { untilMs: 1 }), "untilMs is 1"],
  ["GameServerSetCrashLooped", underRule("import-object"), "not decided by the rule set"],
  ["GameServerSetRecovered", (_event, commit) => Object.assign(commit, { now: commit.now - 1 }), "gives nothing"],
  ["RolloutStarted", underRule("import-object"), "not decided by the rule fleet"],
])("an altered %s is caught (%#)", (type, alter, message) => expectCaught(crashLooped, type, alter, message));

const ENDING_FORGERIES = {
  missing: (_event, commit) => commit.events.pop(),
  doubled: (event, commit) => commit.events.push(event),
  altered: (event) => Object.assign(event, { outcome: "CutShort", causedByBuild: true }),
};

test.each(Object.entries(ENDING_FORGERIES))(
  "a MatchEnded that is %s is caught, whatever its rule",
  async (how, forge) => {
    const message = how === "altered" ? "outcome" : "MatchEnded";
    for (const header of [{}, { rule: "import-object" }, { ruleVersion: 0 }]) {
      const alter = (event, commit) => forge(event, Object.assign(commit, header));
      await expectCaught(shutDown, "MatchEnded", alter, message);
    }
  },
);

test("a verdict that was due and never logged is reported", async () => {
  const due = rolledBack.records.findIndex(({ commits }) => commits[0].rule === "canary");
  const records = rolledBack.records.slice(0, due);
  expect(await verifyRecording(recordingOf({ records, now: records.at(-1).timeMs + 60_000 }))).toMatchObject({
    ok: false,
    overdue: [{ entity: "fleet/default/f", type: "CanaryRolledBack", outcome: "missing", seconds: 60 }],
  });
});

function shadowed() {
  const world = new World();
  world.run(beginRecording, { graceSeconds: 30, allocatedGraceSeconds: 60, confirmations: 3, brakePercent: 50 });
  return inMatch(world);
}

const withObject = () =>
  inMatch().given({ type: "ObjectObserved", entity: key, uid: "o", version: "1", generation: 1 });

test.each([
  [observeObjectGone.name, withObject, observeObjectGone, { key, uid: "o" }],
  [recordGone.name, shadowed, recordGone, server],
  [recordMissedEnding.name, shadowed, recordMissedEnding, { ...server, cause: { reason: "PodDeleted", message: "" } }],
])("the input of %s is rebuilt from a commit that ends a match", async (name, begin, rule, input) => {
  const world = begin();
  expect(world.run(rule, input).events.map(({ type }) => type)).toContain("MatchEnded");
  expect(await verifyRecording(recordingOf(world))).toMatchObject({ ok: true, verified: { [name]: 1 } });
});

/** Every template, token and change-cause holds a secret. */
function rolloutWithSecrets() {
  const templateOf = (build) => {
    const annotations = { note: `SECRET-note-${build}` };
    const containers = [{ name: "game", env: [{ name: "KEY", value: `SECRET-env-${build}` }] }];
    const lists = { guests: { capacity: "9", values: [`SECRET-guest-${build}`] } };
    const spec = templateSpec({ lists, template: { metadata: { annotations }, spec: { containers } } });
    return { template: { metadata: { labels: { build }, annotations }, spec } };
  };
  const annotated = (more = {}) => ({
    annotations: { ...CANARY, "kubernetes.io/change-cause": "SECRET-why", ...more },
  });
  const game = new GameFleet({ replicas: 2, spec: templateOf("1"), ...annotated() });
  playMatches(game.apply({ spec: templateOf("2") }).converge(), 6, "2");
  const retry = { "matchyard.dev/rollout-retry": "SECRET-token-1" };
  game.apply(annotated(retry)).converge();
  game.apply(annotated({ ...retry, "matchyard.dev/rollout-paused": "true" })).converge();
  game.apply(annotated({ ...retry, "matchyard.dev/rollout-promote": "SECRET-token-2" })).converge();
  return game.apply({ spec: templateOf("1") }).converge();
}

test("a redacted rollout holds no secret and still verifies, wherever its base lies", async () => {
  const game = rolloutWithSecrets();
  for (const type of ["CanaryRolledBack", "CanaryRetried", "RolloutPaused", "RolloutResumed", "CanaryPromoted"]) {
    expect(game.logged(type), type).toHaveLength(1);
  }
  expect(JSON.stringify(game.fleet.rollout)).toMatch(/SECRET-env-2.*SECRET-why/);
  const { world } = game;
  const fleetRecords = world.records.filter(({ commits }) =>
    commits[0].events.some(({ entity }) => entity === game.fleet.key),
  );
  for (const skip of [0, ...fleetRecords.map(({ position }) => position)]) {
    let text = "";
    for await (const line of archiveLines(redact(recordingOf(world, skip)))) text += line;
    expect(text.match(/.{0,60}SECRET.{0,9}/g)).toBeNull();
    const { differences, overdue, skipped } = await verifyRecording(redact(recordingOf(world, skip)));
    expect([differences, overdue, skipped.filter(({ rule }) => rule !== "given")]).toEqual([[], [], []]);
  }
});
