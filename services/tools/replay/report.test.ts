import { expect, test } from "vitest";
import { ADDRESS, MIGRATED, Shadowed } from "../../../test/support/shadow.ts";
import { readyServer, World } from "../../../test/support/world.ts";
import { recordGone } from "../../shadow/rules/objects.ts";
import { explain } from "./explain/explain.ts";
import { redact } from "./redact.ts";
import { reportOn } from "./report.ts";
import { verifyRecording } from "./verify/verify.ts";
import { replayUnder } from "./what-if/what-if.ts";

const running = () => new Shadowed().addresses([ADDRESS]).starts("match");
/** The address goes at 10 s, and Agones ends the match at 15 s. */
const lost = (event = MIGRATED) => running().at(10).addresses([]).at(15).ends("match", event);

function away(world, happenings) {
  world.watching = false;
  happenings(world);
  world.watching = true;
  return world;
}

const INCIDENTS = {
  "the address is back within the grace": [() => lost().at(45).addresses([ADDRESS]), "kept", /back after 35 s/],
  "the address stays away": [() => lost().at(700), "endedToo", /missing from node node-1, for 600 s/],
  "the address is back too late": [() => lost().at(615).addresses([ADDRESS]), "endedToo", /for 600 s/],
  "another address takes its place": [() => lost().at(20).addresses(["203.0.113.2"]).at(90), "endedToo", /changed/],
  "the node comes back with another UID": [() => lost().at(20).addresses([ADDRESS], { uid: "new" }), "endedToo", /UID/],
  "the address is back for a moment only": [
    () => lost().at(20).addresses([ADDRESS]).at(21).addresses([]).at(700),
    "endedToo",
    /for 600 s/,
  ],
  "the node is lost for good a day later": [
    () => lost().at(20).addresses([ADDRESS]).at(86_400).addresses([]).at(90_000),
    "kept",
    /back after 10 s/,
  ],
  "the ending is logged before the loss": [
    () => running().at(10).ends("match").at(11).addresses([]).at(20).addresses([ADDRESS]),
    "kept",
    /back after 9 s/,
  ],
  "the ending is logged after the return": [
    () => running().at(10).addresses([]).at(11).addresses([ADDRESS]).at(13).ends("match"),
    "kept",
    /back after 1 s/,
  ],
  "another server takes its name": [
    () =>
      lost()
        .starts("match", "Ready", { address: "10.0.0.1", metadata: { uid: "second" } })
        .at(45)
        .addresses([ADDRESS]),
    "kept",
    /back after 35 s/,
  ],
  "the recording ends within the grace": [() => lost().at(300), "unknown", /not back/],
  "no loss was recorded": [() => running().at(10).ends("match").at(900), "unknown", /does not show/],
  "only an earlier blip was recorded": [
    () => running().at(10).addresses([]).at(11).addresses([ADDRESS]).at(100).ends("match"),
    "unknown",
    /does not show/,
  ],
  "the node is deleted within the grace": [
    () => {
      const world = lost().at(30);
      world.run(recordGone, { key: "node/node-1", uid: "uid-node-1" });
      return world.at(900);
    },
    "unknown",
    /went away/,
  ],
  "the loss was in a gap": [
    () =>
      away(running(), (world) => world.at(900).addresses([]).ends("match"))
        .at(905)
        .addresses([ADDRESS]),
    "unknown",
    /went during a gap/,
  ],
  "the loss was in a gap, and outlasts the grace even so": [
    () => away(running(), (world) => world.at(900).addresses([]).ends("match")).at(1_600),
    "endedToo",
    /for 600 s/,
  ],
  "the return was in a gap that spans the deadline": [
    () => away(lost(), (world) => world.at(900).addresses([ADDRESS])),
    "unknown",
    /came back during a gap/,
  ],
  "the return was in a gap before the deadline": [
    () => away(lost(), (world) => world.at(100).addresses([ADDRESS])),
    "kept",
    /back after 90 s/,
  ],
  "the recorder never came back": [() => away(lost(), (world) => world.at(900)), "unknown", /not read again/],
};

test.each(Object.keys(INCIDENTS))("%s", async (name) => {
  const [play, outcome, why] = INCIDENTS[name];
  const world = play();
  const report = await reportOn(world.recording(), {});
  expect(report.matches).toMatchObject([{ gameServer: "match", outcome, why: expect.stringMatching(why) }]);
  expect(report[outcome]).toBe(1);

  const [{ differences }] = (await replayUnder(world.recording(), [{}])).outcomes;
  expect(differences.map(({ match }) => match)).toEqual(
    { kept: ["saved"], endedToo: [], unknown: ["unknown"] }[outcome],
  );
  expect(await verifyRecording(world.recording())).toMatchObject({ ok: true, overdue: [] });
  expect(await reportOn(redact(world.recording()), {})).toEqual(report);
});

test("the evidence is given, and another policy gets another answer", async () => {
  const world = lost().at(45).addresses([ADDRESS]);
  const [{ evidence }] = (await reportOn(world.recording(), {})).matches;
  expect(evidence).toMatchObject({
    lostTime: "2026-01-01T00:00:10.000Z",
    backTime: "2026-01-01T00:00:45.000Z",
    deadline: "2026-01-01T00:10:10.000Z",
    reads: 3,
  });
  const strict = await reportOn(world.recording(), { allocatedGraceSeconds: 30 });
  expect(strict).toMatchObject({ kept: 0, endedToo: 1, policy: { allocatedGraceSeconds: 30, graceSeconds: 60 } });
});

test("an archive that begins after the loss cannot time it", async () => {
  const world = running().at(10).addresses([]).at(500);
  const from = world.records.length;
  world.ends("match").at(700).addresses([ADDRESS]);
  expect(await reportOn(world.recording(from), {})).toMatchObject({ kept: 0, unknown: 1 });
});

test.each([
  ["none", [{ cause: "inferred", outcome: "kept" }]],
  [`(combined from similar events): ${MIGRATED}`, [{ cause: "event", outcome: "kept" }]],
  ["Health check failure", []],
])("an ending without an Event is inferred, and a late Event corrects it: %s", async (text, matches) => {
  const world = lost("").at(20);
  if (text !== "none") world.eventComes("match", text);
  world.at(30).addresses([ADDRESS]);
  expect((await reportOn(world.recording(), {})).matches).toMatchObject(matches);
  expect((await replayUnder(world.recording(), [{}])).outcomes[0].matchesSaved).toBe(matches.length);
});

test("an ending that only a late Event shows to be a migration is listed, as unknown", async () => {
  const world = running().at(10).addresses([]).ends("match", "", { podHadEnded: true }).at(20);
  world.eventComes("match", MIGRATED).addresses([ADDRESS]);
  const { matches } = await reportOn(world.recording(), {});
  expect(matches).toMatchObject([{ cause: "event", outcome: "unknown", why: expect.stringMatching(/late/) }]);
});

test("idle servers, crashes and other namespaces are not counted as matches lost to a migration", async () => {
  const world = running().starts("idle", "Ready").starts("crashed").at(10).addresses([]);
  world.ends("match").ends("idle").ends("crashed", "", { podHadEnded: true }).at(20).addresses([ADDRESS]);
  expect(await reportOn(world.recording(), {})).toMatchObject({ kept: 1, idleServersEnded: 1, unexplainedMatches: 1 });
  expect((await reportOn(world.recording(), {}, { namespace: "other" })).matches).toEqual([]);
});

test("a match that Agones kept and the policy would end is counted", async () => {
  const world = running().at(10).addresses([ADDRESS], { uid: "new" }).at(20);
  expect(await reportOn(world.recording(), {})).toMatchObject({ matches: [], otherMatchesLost: 1 });
});

test("the brake keeps matches past their deadline", async () => {
  const world = new Shadowed();
  const names = ["a", "b", "c"];
  for (const name of names) world.addresses([ADDRESS], { name }).starts(name, "Allocated", { nodeName: name });
  for (const name of names) world.at(10).addresses([], { name }).ends(name);
  for (const name of names) world.at(900).addresses([ADDRESS], { name });
  expect(await reportOn(world.recording(), {})).toMatchObject({ kept: 3 });
  expect(await reportOn(world.recording(), { brakePercent: 100 })).toMatchObject({ endedToo: 3 });
});

test("explain tells of the address's return, which came after the server was deleted", async () => {
  const world = lost("").at(20).eventComes("match", MIGRATED).at(45).addresses([ADDRESS]);
  const { answer, timeline } = await explain(world.recording(), { subject: "gs/default/match" });
  expect(answer.join(" ")).toMatch(
    /A match was on it. The match was cut short after 15 s. Cause: Node migration occurred It was.*again at .*00:00:45Z/,
  );
  expect(timeline.at(-1).type).toBe("NodeAddressChanged");
});

test("a controlling log is refused", async () => {
  const { records, state } = new World().given(readyServer("one"));
  const recording = { base: new World().state, position: state.position, endMs: state.timeMs, records };
  await expect(reportOn(recording, {})).rejects.toThrow("not a shadow's record");
});
