// Slows down a set whose servers keep dying soon after Ready. It backs off for a time that doubles with each round,
// and then tries a single server. The crash loop is over once such a server survives, or finishes a match.
import { pluralize } from "../../../shared/domain/describe.ts";
import type { CrashLoop, GameServer, GameServerSet, ServerFailure } from "../../../shared/domain/entities.ts";
import { isLive } from "../../../shared/domain/game-server.ts";
import { EARLY_CRASH_MS } from "../../../shared/domain/rollout.ts";
import { type Decision, emit, nothing, type WakeAtMs, waitUntil } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";

const CRASHES_BEFORE_BACKOFF = 3;
const FIRST_BACKOFF_MS = 10_000;
export const MAX_BACKOFF_MS = 300_000;
const MIN_TRIAL_MS = 10_000;

/** It names the server and does not quote it, since a game's output may be secret. `explain` shows that. */
export function describeFailure({ server, reason, exitCode }: ServerFailure): string {
  return `${server} (${exitCode === undefined ? reason : `${reason}, exit code ${exitCode}`})`;
}

/**
 * A few crashes among many starts are no loop, and nor is one blow that kills every server at once. So at least half
 * of the recent servers must have died, and one of them must have been the replacement of another.
 */
export function isCrashBackoffDue({ recentStarts, crashLoop }: GameServerSet): boolean {
  if (!recentStarts?.crashes) return false;
  const { count, includesReplacement, lastMs } = recentStarts.crashes;
  if (crashLoop) return lastMs >= crashLoop.untilMs && 2 * count >= recentStarts.readied;
  return count >= CRASHES_BEFORE_BACKOFF && includesReplacement && 2 * count >= recentStarts.readied;
}

export function liveTrialServer(state: StateView, { trialServer }: CrashLoop): GameServer | undefined {
  const server = trialServer === undefined ? undefined : state.server(trialServer);
  return server && isLive(server) ? server : undefined;
}

function checkTrial(state: StateView, { key: entity, crashLoop }: GameServerSet, now: number): Decision<WakeAtMs> {
  if (!crashLoop) return nothing;
  if (crashLoop.hasFinishedMatch) {
    return emit({ type: "GameServerSetRecovered", entity, message: "a new server finished a match" });
  }
  const server = liveTrialServer(state, crashLoop);
  if (server?.readiedMs === undefined) return nothing;
  const survivesAtMs = server.readiedMs + crashLoop.mustLiveMs;
  if (now < survivesAtMs) return waitUntil(survivesAtMs);
  const message = `${server.name} has lived for ${Math.floor(crashLoop.mustLiveMs / 1_000)} s after Ready`;
  return emit({ type: "GameServerSetRecovered", entity, message });
}

/** Logs a back-off that is due, or else the end of the crash loop. */
export function checkCrashLoop(state: StateView, set: GameServerSet, now: number): Decision<WakeAtMs> {
  const { key: entity, recentStarts, crashLoop } = set;
  if (!recentStarts?.crashes || !isCrashBackoffDue(set)) return checkTrial(state, set, now);
  const { sinceMs, readied, crashes } = recentStarts;
  const untilMs = now + Math.min(FIRST_BACKOFF_MS * 2 ** (crashLoop?.round ?? 0), MAX_BACKOFF_MS);
  const mustLiveMs = Math.min(
    EARLY_CRASH_MS,
    Math.max(2 * crashes.longestLifeMs, crashLoop?.mustLiveMs ?? MIN_TRIAL_MS),
  );
  const who = crashLoop ? "servers still die" : `${crashes.count} of ${pluralize(readied, "new server")} died`;
  const life = `within ${Math.max(1, Math.ceil(crashes.longestLifeMs / 1_000))} s of becoming Ready`;
  const message = `${who} ${life}; the last was ${describeFailure(crashes.last)}`;
  const evidence = { sinceMs, readied, crashed: crashes.count };
  return emit({ type: "GameServerSetCrashLooped", entity, untilMs, mustLiveMs, message, ...evidence });
}
