// Counts the matches of a canary that awaits its verdict, as they start and end.
import type { Canary, Fleet, GameServer, MatchCounts } from "../entities.ts";
import { currentRevisionOf, fleetOwning, setOwning, splitOf } from "../rollout.ts";
import type { State } from "../state.ts";

/** Short matches end first, so the early results flatter a build that fails late. This many are seen to their end. */
export const FIRST_MATCHES = 40;
/** A side that had no Ready server makes up for this much, in hundredths of a match, and not for all that it missed. */
const MAX_DEFICIT = 300;

interface CanaryMatch {
  fleet: Fleet;
  canary: Canary;
  side: "stable" | "canary";
  percent: number;
}

function canaryMatchOn(state: State, server: GameServer): CanaryMatch | undefined {
  const set = setOwning(state, server);
  const fleet = set && fleetOwning(state, set);
  const canary = fleet?.rollout?.canary;
  const split = fleet && splitOf(fleet);
  if (!set || !fleet || !split || !canary || canary.verdict) return undefined;
  const { percent } = split;
  if (set.revision === currentRevisionOf(fleet)?.number) return { fleet, canary, side: "canary", percent };
  return set.revision === split.stable.number ? { fleet, canary, side: "stable", percent } : undefined;
}

function putCanary(state: State, fleet: Fleet, canary: Canary): void {
  if (fleet.rollout) state.put(fleet.key, { ...fleet, rollout: { ...fleet.rollout, canary } });
}

const withCount = (counts: MatchCounts, name: keyof MatchCounts, step: number): MatchCounts => ({
  ...counts,
  [name]: counts[name] + step,
});

const isAmongFirst = ({ canary, side }: CanaryMatch, startedMs: number): boolean =>
  side === "canary" && startedMs <= (canary.firstStartedByMs ?? startedMs);

export function countCanaryStart(state: State, server: GameServer): void {
  const match = canaryMatchOn(state, server);
  if (!match) return;
  const { fleet, canary, side, percent } = match;
  const after = { ...canary, [side]: withCount(canary[side], "started", 1) };
  if (isAmongFirst(match, server.stateSinceMs)) after.firstRunning += 1;
  if (after.canary.started >= FIRST_MATCHES) after.firstStartedByMs ??= server.stateSinceMs;
  const deficit = canary.deficit + percent - (side === "canary" ? 100 : 0);
  after.deficit = Math.min(MAX_DEFICIT, Math.max(-MAX_DEFICIT, deficit));
  putCanary(state, fleet, after);
}

export function countCanaryEnd(
  state: State,
  server: GameServer,
  startedMs: number,
  result: "finished" | "lost" | "excluded" | "lapsed",
): void {
  const match = canaryMatchOn(state, server);
  // Matches from before the canary would make the stable side look better: only their successes are still to come.
  if (!match || startedMs < match.canary.sinceMs) return;
  const { fleet, canary, side } = match;
  const counts = result === "lapsed" ? withCount(canary[side], "started", -1) : withCount(canary[side], result, 1);
  const after = { ...canary, [side]: counts };
  if (isAmongFirst(match, startedMs)) after.firstRunning = Math.max(0, canary.firstRunning - 1);
  putCanary(state, fleet, after);
}
