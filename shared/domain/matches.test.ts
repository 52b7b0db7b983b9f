import { expect, test } from "vitest";
import { givenEvents, readyServer, START_MS, typesOf, World } from "../../test/support/world.ts";

const entity = "gs/default/a";
const call = { session: "s", number: 1 };
const allocated = { type: "Allocated", entity, via: "allocator" };
const because = (type, reason) => ({ type, entity, reason, message: "" });
const terminating = { type: "PodTerminating", entity, podUid: `pod-${entity}`, version: "2" };

function inMatch() {
  const world = new World().given(readyServer("a", { labels: { "agones.dev/fleet": "f" } }), allocated);
  world.now += 90_000;
  return world;
}

const endingsOf = (world, ...events) =>
  world.run(givenEvents, events).events.filter(({ type }) => type === "MatchEnded");

test("a match's end follows its cause in one commit, with its length, node and fleet", () => {
  const shutdown = because("ShutdownRequested", "SdkShutdown");
  expect(inMatch().run(givenEvents, [shutdown]).events).toEqual([
    shutdown,
    {
      type: "MatchEnded",
      entity,
      uid: "uid-a",
      outcome: "Finished",
      reason: "SdkShutdown",
      startedMs: START_MS,
      lengthMs: 90_000,
      nodeName: "node-1",
      fleet: "f",
    },
  ]);
});

test.each([
  [because("ShutdownRequested", "GameFinished"), "Finished GameFinished"],
  [{ type: "Readied", entity, call }, "Finished SdkReady"],
  [{ type: "Reserved", entity, call }, "Finished SdkReserve"],
  [{ type: "Readied", entity }, "CutShort Edited"],
  [because("ShutdownRequested", "Edited"), "CutShort Edited"],
  [because("MarkedUnhealthy", "GameCrashed"), "CutShort GameCrashed by the build"],
  [because("MarkedUnhealthy", "HealthCheckFailed"), "CutShort HealthCheckFailed by the build"],
  [because("MarkedUnhealthy", "NodeMigration"), "CutShort NodeMigration"],
  [because("MarkedUnhealthy", "PodFailed"), "CutShort PodFailed"],
  [because("GameServerDeletionRequested", "Deleted"), "CutShort Deleted"],
  [{ type: "GameServerDeleted", entity }, "CutShort Deleted"],
])("%j ends a match as %s", (event, expected) => {
  const words = ({ outcome, reason, causedByBuild }) => `${outcome} ${reason}${causedByBuild ? " by the build" : ""}`;
  expect(endingsOf(inMatch(), event).map(words)).toEqual([expected]);
});

test("a crash during an eviction is not the build's", () => {
  const [ended] = endingsOf(inMatch().given(terminating), because("MarkedUnhealthy", "HealthCheckFailed"));
  expect([ended.outcome, ended.causedByBuild]).toEqual(["CutShort", undefined]);
});

test("under Agones's sidecar, a written state is the game's own call", () => {
  const withAgones = () => inMatch().given({ ...terminating, type: "PodCreated", agonesSidecar: true });
  expect(endingsOf(withAgones(), because("ShutdownRequested", "Edited"))).toMatchObject([{ outcome: "Finished" }]);
  expect(endingsOf(withAgones(), { type: "Readied", entity })).toMatchObject([{ outcome: "Finished" }]);
  expect(endingsOf(withAgones(), because("MarkedUnhealthy", "Edited"))).toMatchObject([{ causedByBuild: true }]);
});

test("a match ends once, and a re-allocation does not begin another", () => {
  const world = inMatch().given(allocated);
  const steps = ["MarkedUnhealthy", "ShutdownRequested", "GameServerDeletionRequested"].map((type) =>
    because(type, "X"),
  );
  expect(endingsOf(world, ...steps)).toMatchObject([{ startedMs: START_MS }]);
  expect(endingsOf(world, { type: "GameServerDeleted", entity })).toEqual([]);
});

test("one commit can begin and end a match", () => {
  const events = [...readyServer("a"), allocated, because("MarkedUnhealthy", "GameCrashed")];
  expect(endingsOf(new World(), ...events)).toMatchObject([{ outcome: "CutShort", lengthMs: 0 }]);
});

test("a lapsed claim, and a server that was never allocated, had no match", () => {
  expect(endingsOf(inMatch(), because("ShutdownRequested", "Unclaimed"))).toEqual([]);
  expect(endingsOf(new World().given(readyServer("a")), because("MarkedUnhealthy", "GameCrashed"))).toEqual([]);
});

test("a log of format level 1 gets no MatchEnded, since the previous release may be reading it", () => {
  const world = inMatch();
  world.state.format = 1;
  expect(typesOf(world.run(givenEvents, [because("ShutdownRequested", "SdkShutdown")]).events)).toEqual([
    "ShutdownRequested",
  ]);
});
