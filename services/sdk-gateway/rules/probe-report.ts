// What a probe's report does to its server. A report says what the sidecar saw, and the server's state decides what
// follows from that. So no report, however late or often it comes, can make an Allocated server Ready again.
import { DEFAULT_CAPACITY } from "../../../shared/agones/defaults.ts";
import { PLAYERS_COUNTER } from "../../../shared/agones/names.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { Event, EventOf } from "../../../shared/domain/events.ts";
import { isBeforeReady, isLive, podHasEnded } from "../../../shared/domain/game-server.ts";
import { EMPTY, NOBODY_JOINED } from "../../../shared/domain/matches.ts";
import { type Probe, probeOf } from "../../../shared/domain/probe.ts";
import type { PlayerReport, ProbeReport } from "../../../shared/domain/sdk-call.ts";
import { getOwn, sameValue } from "../../../shared/support/records.ts";

type CallFields = Pick<EventOf<"CounterChanged">, "entity" | "call">;

function counterEvents(server: GameServer, { present, awaited, capacity }: PlayerReport, fields: CallFields): Event[] {
  const logged = getOwn(server.counters, PLAYERS_COUNTER);
  // Some protocols give no capacity, and some games let in more players than they say.
  const stated = BigInt(capacity || (logged?.capacity ?? DEFAULT_CAPACITY));
  const limit = stated < present ? BigInt(present) : stated;
  const count = limit < present + awaited ? limit : present + awaited;
  const counter = { count: String(count), capacity: String(limit) };
  return sameValue(counter, logged) ? [] : [{ type: "CounterChanged", ...fields, name: PLAYERS_COUNTER, ...counter }];
}

function stateEvents(server: GameServer, probe: Probe, { players, empty }: ProbeReport, fields: CallFields): Event[] {
  const allocated: Event = { type: "Allocated", ...fields, via: "sdk", byProbe: true };
  const hasPlayers = players !== undefined && players.present > 0;
  if (isBeforeReady(server)) {
    return server.state === "RequestReady" ? [] : [{ type: "Readied", ...fields, byProbe: true }];
  }
  if (server.state === "Ready") return hasPlayers && probe.allocatesOnJoin ? [allocated] : [];
  if (server.state !== "Allocated") return [];
  if (empty && probe.emptyMs !== undefined && empty.forMs >= probe.emptyMs && !hasPlayers) {
    const seconds = Math.floor(empty.forMs / 1_000);
    const ending = empty.hadPlayers
      ? { reason: EMPTY, message: `the game has reported no players for ${seconds} s` }
      : { reason: NOBODY_JOINED, message: `no player has joined in the ${seconds} s since the allocation` };
    return [{ type: "ShutdownRequested", ...fields, ...ending }];
  }
  // The game cannot confirm a claim, so its first player does. A probe that sees no players must take them as given.
  return server.claimWithinMs !== undefined && (hasPlayers || !players) ? [allocated] : [];
}

/** `allocations` is the server's count of them as the sidecar knew it. */
export function probeEvents(server: GameServer, report: ProbeReport, allocations: number, fields: CallFields): Event[] {
  const probe = probeOf(server);
  if (!probe || !isLive(server) || podHasEnded(server)) return [];
  // Such a report would erase the seat that the allocation took, or end a match that has only just begun.
  if (server.allocations > allocations) return [];
  const counted = report.players ? counterEvents(server, report.players, fields) : [];
  return [...counted, ...stateEvents(server, probe, report, fields)];
}
