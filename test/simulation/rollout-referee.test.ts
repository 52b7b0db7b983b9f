// The referee must be able to fail. Each test forges one commit of a sound log, in which a canary is rolled back.
import { expect, test } from "vitest";
import { State } from "../../shared/domain/state.ts";
import { foldRecord } from "../../shared/log/fold.ts";
import { GameFleet, selectorFor } from "../support/game-fleet.ts";
import { RolloutReferee } from "./rollout-referee.ts";

const game = new GameFleet({ annotations: { "matchyard.dev/canary": "25%" } }).apply({ build: "2" }).converge();
for (let match = 0; match < 16; match++) {
  const server = game.wait(61).allocate();
  (server.labels.build === "2" ? game.crash(server) : game.finish(server)).converge();
}
game.finish(game.allocate({ selectors: [selectorFor()] })).converge();

const has = (type) => (commit) => commit.events.some((event) => event.type === type);
const last = (commits, type) => commits.findLast(has(type));

function faultsAfter(forge, forgeChange = (change) => change) {
  const records = structuredClone(game.world.records);
  forge(records.flatMap(({ commits }) => commits));
  const state = new State("world");
  const referee = new RolloutReferee();
  for (const record of records) {
    for (const { commit, changes } of foldRecord(state, record).commits) {
      referee.judge({ commit, changes: changes.map(forgeChange) }, record.format);
    }
  }
  return referee.faults;
}

test("the sound log passes", () => {
  expect(game.logged("CanaryRolledBack")).toHaveLength(1);
  expect(faultsAfter(() => {})).toEqual([]);
});

test.each([
  ["has 0 MatchEnded", (commits) => last(commits, "MatchEnded").events.pop()],
  ["has 2 MatchEnded", (commits) => last(commits, "MatchEnded").events.push(game.logged("MatchEnded").at(-1))],
  ["has no cause", (commits) => commits.at(-1).events.push(game.logged("MatchEnded").at(-1))],
  ["the rule fleet ended the match", (commits) => Object.assign(last(commits, "MatchEnded"), { rule: "fleet" })],
  [
    "a revision that is rolled back",
    (commits) => {
      const { set } = game.logged("RolloutStarted").at(-1);
      const created = { type: "GameServerCreated", entity: "gs/default/extra", uid: "extra", set };
      last(commits, "CanaryRolledBack").events.push(created);
    },
  ],
])("it finds: %s", (fault, forge) => {
  expect(faultsAfter(forge)).toEqual([expect.stringContaining(fault)]);
});

test("it finds a verdict that writes the spec", () => {
  const rewrite = (change) =>
    change.event.type === "CanaryRolledBack" ? { ...change, after: { ...change.after, spec: {} } } : change;
  expect(faultsAfter(() => {}, rewrite)).toEqual(["CanaryRolledBack changed the manifest"]);
});
