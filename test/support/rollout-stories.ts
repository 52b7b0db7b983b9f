// Rollouts under the real rules, for the tests of what reads their history.
import { State } from "../../shared/domain/state.ts";
import { foldRecord } from "../../shared/log/fold.ts";
import { GameFleet } from "./game-fleet.ts";

export const CANARY = { "matchyard.dev/canary": "50%" };

export const withCanary = () => new GameFleet({ annotations: CANARY }).wait(60).apply({ build: "2" }).converge();

/** Plays matches of 10 s, one after another. The builds in `badBuilds` lose theirs, too late for a crash loop. */
export function playMatches(game, count, badBuilds = "") {
  for (let match = 0; match < count; match++) {
    const server = game.wait(60).allocate();
    game.wait(10);
    if (badBuilds.includes(server.labels.build)) game.crash(server);
    else game.finish(server);
    game.converge();
  }
  return game;
}

/** Kills the Ready servers of a build, a second after they start, until their set backs off. */
export function crashUntilBackOff(game, build) {
  const before = game.logged("GameServerSetCrashLooped").length;
  for (let round = 0; round < 100; round++) {
    for (const server of game.converge().wait(1).ready(build)) game.crash(server);
    if (game.converge().logged("GameServerSetCrashLooped").length > before) return game;
  }
  throw new Error("the set never backed off");
}

/** A copy of the world's log, of which the first `skip` records are already folded into the base. */
export function recordingOf({ records, now }, skip = 0) {
  const base = new State("world");
  for (const record of records.slice(0, skip)) foldRecord(base, record);
  return { base, position: records.length, endMs: now, records: structuredClone(records.slice(skip)) };
}

/** The recording as release 0.1.0 would have logged its matches. */
export function withoutMatchEnded(recording) {
  for (const commit of recording.records.flatMap(({ commits }) => commits)) {
    commit.events = commit.events.filter(({ type }) => type !== "MatchEnded");
  }
  return recording;
}
