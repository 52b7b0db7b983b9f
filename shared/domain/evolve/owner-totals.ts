// Running totals on a set or fleet, which its servers' changes of state add to. They are not decisions: they leave the
// owner's version alone, so servers never contend for it. Every start and every allocation comes through here, so
// this does without immer, as server.ts does.
import type { GameServer, GameServerSet } from "../entities.ts";
import { fleetOf, isBeforeReady, isLive } from "../game-server.ts";
import type { State } from "../state.ts";
import type { LogPoint } from "./resource.ts";

/** The reasons for a shutdown that the game itself brought about. Before Ready, that is a failure to start. */
const GAME_SHUTDOWN_REASONS = ["GameFinished", "SdkShutdown"];

function countAllocation(state: State, server: GameServer): void {
  const key = fleetOf(server);
  const fleet = key === undefined ? undefined : state.fleet(key);
  if (!fleet) return;
  const draft = { ...fleet };
  draft.allocations = String(BigInt(fleet.allocations) + 1n);
  state.put(fleet.key, draft);
}

/** A start that succeeds proves the template, so the set forgets the failures before it. */
function countSuccessfulStart(state: State, set: GameServerSet, at: LogPoint): void {
  const { failures: _failures, backOff: _backOff, stalled: _stalled, ...draft } = set;
  draft.readiedMs = at.timeMs;
  state.put(set.key, draft);
}

function countFailedStart(state: State, set: GameServerSet, server: GameServer, at: LogPoint): void {
  const { name, ending, pod } = server;
  if (!ending) return;
  if (server.state === "Shutdown" && !GAME_SHUTDOWN_REASONS.includes(ending.reason)) return;
  const last = { server: name, reason: ending.reason, ...(pod?.exit && { exitCode: pod.exit.exitCode }) };
  const draft = { ...set };
  draft.failures = { count: (set.failures?.count ?? 0) + 1, lastMs: at.timeMs, last };
  state.put(set.key, draft);
}

function countStart(state: State, server: GameServer, at: LogPoint): void {
  const set = server.owner && state.set(server.owner.key);
  if (!set || set.uid !== server.owner?.uid) return;
  if (isLive(server)) countSuccessfulStart(state, set, at);
  else countFailedStart(state, set, server, at);
}

export function updateOwnerTotals(state: State, before: GameServer, after: GameServer, at: LogPoint): void {
  if (after.state === "Allocated") countAllocation(state, before);
  if (isBeforeReady(before) && !isBeforeReady(after)) countStart(state, after, at);
}
