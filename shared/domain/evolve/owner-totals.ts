// Running totals that a server's changes of state add to. They are not decisions: they leave the owner's version
// alone, so servers never contend for it.
import type { GameServer } from "../entities.ts";
import { fleetOf, isBeforeReady, isLive } from "../game-server.ts";
import type { State } from "../state.ts";
import type { LogPoint } from "./moment.ts";

/** Shutdowns that the game itself brought about. */
const OWN_ENDINGS = ["GameFinished", "SdkShutdown"];

function countAllocation(state: State, server: GameServer): void {
  const key = fleetOf(server);
  const fleet = key === undefined ? undefined : state.fleet(key);
  if (fleet) state.put(fleet.key, { ...fleet, allocations: String(BigInt(fleet.allocations) + 1n) });
}

function countStart(state: State, server: GameServer, at: LogPoint): void {
  const set = server.owner && state.set(server.owner.key);
  if (!set || set.uid !== server.owner?.uid) return;
  if (isLive(server)) {
    const { failures: _failures, backOff: _backOff, stalled: _stalled, ...sound } = set;
    state.put(set.key, { ...sound, readiedMs: at.timeMs });
  } else if (server.ending && (server.state !== "Shutdown" || OWN_ENDINGS.includes(server.ending.reason))) {
    const { ending, pod } = server;
    const last = { server: server.name, reason: ending.reason, ...(pod?.exit && { exitCode: pod.exit.exitCode }) };
    state.put(set.key, { ...set, failures: { count: (set.failures?.count ?? 0) + 1, lastMs: at.timeMs, last } });
  }
}

export function updateOwnerTotals(state: State, before: GameServer, after: GameServer, at: LogPoint): void {
  if (after.state === "Allocated") countAllocation(state, before);
  if (isBeforeReady(before) && !isBeforeReady(after)) countStart(state, after, at);
}
