// What becomes of a set whose servers do not reach Ready.
import type { GameServer, GameServerSet } from "../../../shared/domain/entities.ts";
import { serverCountsOf } from "../../../shared/domain/fleet-status.ts";
import { isBeforeReady, isLeaving } from "../../../shared/domain/game-server.ts";
import { groupedBy } from "../../../shared/domain/indexes.ts";
import { type Decision, emit, nothing, type WakeAtMs, waitUntil } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { compareText } from "../../../shared/support/records.ts";

export const MAX_STARTING = 5_000;
export const FAILURES_TO_TRIP = 3;
const FIRST_PAUSE_MS = 2_000;
export const LONGEST_PAUSE_MS = 300_000;
export const PROGRESS_DEADLINE_MS = 600_000;

const isStarting = (server: GameServer): boolean => isBeforeReady(server) && !isLeaving(server);
const startingBySet = groupedBy("gs", (server) => (isStarting(server) ? server.owner?.uid : undefined));
const unplacedBySet = groupedBy("gs", (server) =>
  isStarting(server) && server.pod?.unschedulable ? server.owner?.uid : undefined,
);

export const isBlocked = (state: StateView, set: GameServerSet): boolean =>
  state.index(unplacedBySet).of(set.uid).size > 0;

/** Enough have failed, and the last of them after the latest pause: the next pause is due. */
const mustPause = ({ failures, backOff }: GameServerSet): boolean =>
  failures !== undefined && failures.count >= FAILURES_TO_TRIP && failures.lastMs >= (backOff?.untilMs ?? 0);

/** How many servers the set may create now. After a pause it tries one. */
export function mayCreate(state: StateView, set: GameServerSet, now: number): number {
  const { starting } = serverCountsOf(state, set);
  if (mustPause(set)) return 0;
  if (set.backOff) return Number(now >= set.backOff.untilMs && starting === 0);
  return Math.max(0, MAX_STARTING - starting);
}

export const resumesAtMs = (set: GameServerSet | undefined, now: number): WakeAtMs =>
  set?.backOff && set.backOff.untilMs > now ? set.backOff.untilMs : undefined;

/** Logs a pause that is due, or that the set's servers neither fail nor become Ready. */
export function watchStarts(state: StateView, set: GameServerSet, now: number): Decision<WakeAtMs> {
  const { key: entity, failures, backOff } = set;
  if (failures && mustPause(set)) {
    // It names the server rather than quote it: a game's last words may be secret, and `explain` has them.
    const { server, reason, exitCode } = failures.last;
    const cause = `${reason}${exitCode === undefined ? "" : `, exit code ${exitCode}`}`;
    const message = `${failures.count} servers in a row failed before Ready; the last was ${server} (${cause})`;
    const untilMs = now + Math.min(FIRST_PAUSE_MS * 2 ** (backOff?.round ?? 0), LONGEST_PAUSE_MS);
    return emit({ type: "GameServerSetBackedOff", entity, untilMs, message });
  }
  if (set.stalled) return nothing;
  let oldest: GameServer | undefined;
  for (const server of state.index(startingBySet).of(set.uid).values()) {
    if (!oldest || (server.createdMs - oldest.createdMs || compareText(server.name, oldest.name)) < 0) oldest = server;
  }
  if (!oldest) return nothing;
  const deadlineMs = Math.max(oldest.createdMs, set.readiedMs ?? 0) + PROGRESS_DEADLINE_MS;
  if (now < deadlineMs) return waitUntil(deadlineMs);
  const why = oldest.pod?.unschedulable ? `: ${oldest.pod.unschedulable}` : "";
  const message = `no server has become Ready for ${PROGRESS_DEADLINE_MS / 1000} s; ${oldest.name} is ${oldest.state}${why}`;
  return emit({ type: "GameServerSetStalled", entity, message });
}
