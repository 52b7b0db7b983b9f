// Running totals on a set or fleet, which its servers' changes of state add to. They are not decisions: they leave the
// owner's version alone, so servers never contend for it. Every start and every allocation comes through here, so
// this does without immer, as server.ts does.
import type { GameServer, GameServerSet, ServerFailure } from "../entities.ts";
import { DEMAND_LEVEL, MATCH_LEVEL } from "../format.ts";
import { fleetOf, isBeforeReady, isLive } from "../game-server.ts";
import { isBuildAtFault, LAPSED_CLAIM, type MatchEnded, NOBODY_JOINED } from "../matches.ts";
import { EARLY_CRASH_MS, fleetOwning, setOwning } from "../rollout.ts";
import type { State } from "../state.ts";
import { countCanaryEnd, countCanaryStart } from "./canary-counts.ts";
import { demandAfterAllocation, demandAfterStart } from "./demand.ts";
import type { LogPoint } from "./resource.ts";
import { updateRevisionOf } from "./rollout.ts";

/** A set's count of starts begins anew after this long, so that its past does not hide a crash loop. */
const RECENT_STARTS_MS = 300_000;

/** The reasons for a shutdown that the game itself brought about. Before Ready, that is a failure to start. */
const GAME_SHUTDOWN_REASONS = ["GameFinished", "SdkShutdown"];

function countAllocation(state: State, before: GameServer, after: GameServer, at: LogPoint): void {
  // The allocation may itself overwrite the label that names the fleet.
  const key = fleetOf(before);
  const fleet = key === undefined ? undefined : state.fleet(key);
  if (!fleet) return;
  const draft = { ...fleet };
  draft.allocations = String(BigInt(fleet.allocations) + 1n);
  // A server that a take-over or a recovery adopts is made and allocated at once, which is no request.
  const isRequest = !isBeforeReady(before) && before.createdMs < at.timeMs;
  if (isRequest && state.level >= DEMAND_LEVEL) draft.demand = demandAfterAllocation(fleet, at.timeMs);
  state.put(fleet.key, draft);
  if (fleet.rollout?.canary) countCanaryStart(state, after);
}

const failureOf = ({ name, pod }: GameServer, reason: string): ServerFailure => ({
  server: name,
  reason,
  ...(pod?.exit && { exitCode: pod.exit.exitCode }),
});

/** A start that succeeds shows that the template can start, so the set forgets the failures before it. */
function countSuccessfulStart(state: State, set: GameServerSet, server: GameServer, at: LogPoint): void {
  const { failures: _failures, backOff: _backOff, stalled: _stalled, ...draft } = set;
  draft.readiedMs = at.timeMs;
  // Release 0.1.0 would store these in its snapshots without keeping them up.
  if (state.level >= MATCH_LEVEL) {
    server.readiedMs = at.timeMs;
    const { recentStarts, crashLoop } = set;
    const isRecent = recentStarts && at.timeMs - recentStarts.sinceMs < RECENT_STARTS_MS;
    const starts = isRecent ? recentStarts : { sinceMs: at.timeMs, readied: 0 };
    draft.recentStarts = { ...starts, readied: starts.readied + 1 };
    if (crashLoop) draft.crashLoop = { ...crashLoop, trialServer: server.key };
  }
  state.put(set.key, draft);
  if (set.readiedMs !== undefined) return;
  updateRevisionOf(state, set, (revision) => {
    revision.firstReadyMs ??= at.timeMs;
  });
}

function countFailedStart(state: State, set: GameServerSet, server: GameServer, at: LogPoint): void {
  const { ending } = server;
  if (!ending) return;
  if (server.state === "Shutdown" && !GAME_SHUTDOWN_REASONS.includes(ending.reason)) return;
  const draft = { ...set };
  draft.failures = { count: (set.failures?.count ?? 0) + 1, lastMs: at.timeMs, last: failureOf(server, ending.reason) };
  state.put(set.key, draft);
}

function countStartTime(state: State, set: GameServerSet, server: GameServer, at: LogPoint): void {
  const fleet = fleetOwning(state, set);
  // An adopted server started before the log knew of it.
  if (!fleet || state.level < DEMAND_LEVEL || server.createdMs >= at.timeMs) return;
  state.put(fleet.key, { ...fleet, demand: demandAfterStart(fleet, server, at.timeMs) });
}

function countStart(state: State, server: GameServer, at: LogPoint): void {
  const set = setOwning(state, server);
  if (!set) return;
  if (!isLive(server)) {
    countFailedStart(state, set, server, at);
    return;
  }
  countSuccessfulStart(state, set, server, at);
  countStartTime(state, set, server, at);
}

/** A game that exits with 0 before it has had a match is of no more use than one that crashes. */
function hasDied(before: GameServer, reason: string): boolean {
  if (reason !== "GameFinished") return isBuildAtFault(before, reason);
  return before.state === "Ready" && before.stateSinceMs === before.readiedMs;
}

function countEarlyCrash(state: State, before: GameServer, reason: string, at: LogPoint): void {
  const { readiedMs } = before;
  if (readiedMs === undefined || at.timeMs - readiedMs >= EARLY_CRASH_MS || !hasDied(before, reason)) return;
  const set = setOwning(state, before);
  const starts = set?.recentStarts;
  if (!set || !starts || readiedMs < starts.sinceMs) return;
  const earlier = starts.crashes;
  const crashes = {
    count: (earlier?.count ?? 0) + 1,
    firstMs: earlier?.firstMs ?? at.timeMs,
    lastMs: at.timeMs,
    includesReplacement: earlier !== undefined && (earlier.includesReplacement || before.createdMs >= earlier.firstMs),
    longestLifeMs: Math.max(earlier?.longestLifeMs ?? 0, at.timeMs - readiedMs),
    last: failureOf(before, reason),
  };
  state.put(set.key, { ...set, recentStarts: { ...starts, crashes } });
}

/** For a change of state. `after` is the fold's own new copy, so it may still be written to. */
export function updateOwnerTotals(state: State, before: GameServer, after: GameServer, at: LogPoint): void {
  if (after.state === "Allocated") countAllocation(state, before, after, at);
  if (isBeforeReady(before)) {
    if (!isBeforeReady(after)) countStart(state, after, at);
    return;
  }
  if (!after.ending || !isLive(before)) return;
  if (after.ending.reason === LAPSED_CLAIM) countCanaryEnd(state, before, before.stateSinceMs, "lapsed");
  else countEarlyCrash(state, before, after.ending.reason, at);
}

export function countMatchEnd(state: State, server: GameServer, event: MatchEnded): void {
  if (event.outcome === "CutShort") {
    countCanaryEnd(state, server, event.startedMs, event.causedByBuild ? "lost" : "excluded");
    return;
  }
  // A build that nobody can join must not pass for a good one.
  if (event.reason === NOBODY_JOINED) {
    countCanaryEnd(state, server, event.startedMs, "excluded");
    return;
  }
  countCanaryEnd(state, server, event.startedMs, "finished");
  const set = setOwning(state, server);
  if (set?.crashLoop?.trialServer !== server.key) return;
  state.put(set.key, { ...set, crashLoop: { ...set.crashLoop, hasFinishedMatch: true } });
}
