// Slows down a set whose servers do not reach Ready. After several failures in a row, the set backs off for a time that
// doubles with each round, and then tries a single server. A set whose servers neither fail nor become Ready is
// marked as stalled.
import type { GameServer, GameServerSet } from "../../../shared/domain/entities.ts";
import { serverCountsOf } from "../../../shared/domain/fleet-status.ts";
import { isStarting } from "../../../shared/domain/game-server.ts";
import { groupedBy, startingBySet } from "../../../shared/domain/indexes.ts";
import { type Decision, emit, nothing, type WakeAtMs, waitUntil } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { compareText } from "../../../shared/support/records.ts";
import { describeFailure, isCrashBackoffDue, liveTrialServer, MAX_BACKOFF_MS } from "./crash-loop.ts";

const MAX_STARTING_SERVERS = 5_000;
const FAILURES_BEFORE_BACKOFF = 3;
const FIRST_BACKOFF_MS = 2_000;
export const PROGRESS_DEADLINE_MS = 600_000;

const unschedulableBySet = groupedBy("gs", (server) =>
  isStarting(server) && server.pod?.unschedulable ? server.owner?.uid : undefined,
);

export const hasUnschedulableServer = (state: StateView, set: GameServerSet): boolean =>
  state.index(unschedulableBySet).of(set.uid).size > 0;

/** A back-off is due when enough servers have failed, and the last of them failed after the previous back-off. */
function isBackoffDue({ failures, backOff }: GameServerSet): boolean {
  if (!failures || failures.count < FAILURES_BEFORE_BACKOFF) return false;
  return failures.lastMs >= (backOff?.untilMs ?? 0);
}

/** How many servers the set may create now. */
export function creationLimit(state: StateView, set: GameServerSet, now: number): number {
  const { starting } = serverCountsOf(state, set);
  const { backOff, crashLoop } = set;
  if (isBackoffDue(set) || isCrashBackoffDue(set)) return 0;
  if (!backOff && !crashLoop) return Math.max(0, MAX_STARTING_SERVERS - starting);
  const isTrying = starting > 0 || (crashLoop && liveTrialServer(state, crashLoop));
  return isTrying || backoffEndMs(set, now) !== undefined ? 0 : 1;
}

export function backoffEndMs({ backOff, crashLoop }: GameServerSet, now: number): WakeAtMs {
  const untilMs = Math.max(backOff?.untilMs ?? 0, crashLoop?.untilMs ?? 0);
  return untilMs > now ? untilMs : undefined;
}

/** Logs a back-off that is due, or else that the set has stalled. */
export function checkProgress(state: StateView, set: GameServerSet, now: number): Decision<WakeAtMs> {
  const { key: entity, failures, backOff } = set;
  if (!failures || !isBackoffDue(set)) return checkForStall(state, set, now);
  const message = `${failures.count} servers in a row failed before Ready; the last was ${describeFailure(failures.last)}`;
  const untilMs = now + Math.min(FIRST_BACKOFF_MS * 2 ** (backOff?.round ?? 0), MAX_BACKOFF_MS);
  return emit({ type: "GameServerSetBackedOff", entity, untilMs, message });
}

const oldestFirst = (a: GameServer, b: GameServer): number => a.createdMs - b.createdMs || compareText(a.name, b.name);

function checkForStall(state: StateView, set: GameServerSet, now: number): Decision<WakeAtMs> {
  if (set.stalled) return nothing;
  let oldest: GameServer | undefined;
  for (const server of state.index(startingBySet).of(set.uid).values()) {
    if (!oldest || oldestFirst(server, oldest) < 0) oldest = server;
  }
  if (!oldest) return nothing;
  const deadlineMs = Math.max(oldest.createdMs, set.readiedMs ?? 0) + PROGRESS_DEADLINE_MS;
  if (now < deadlineMs) return waitUntil(deadlineMs);
  const detail = oldest.pod?.unschedulable ? `: ${oldest.pod.unschedulable}` : "";
  const message = `no server has become Ready for ${PROGRESS_DEADLINE_MS / 1000} s; ${oldest.name} is ${oldest.state}${detail}`;
  return emit({ type: "GameServerSetStalled", entity: set.key, message });
}
