// What each call of the Agones SDK does to the game's own server.
import { SDK_KEY_PREFIX } from "../../../shared/agones/names.ts";
import { sizeRefusal } from "../../../shared/agones/server-size.ts";
import { type Counts, changeCounts, playersOf, resultOfResentCall } from "../../../shared/domain/counts.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { Event, EventOf } from "../../../shared/domain/events.ts";
import { isLive, podHasEnded, recycleEvents } from "../../../shared/domain/game-server.ts";
import type { Decision, Rule } from "../../../shared/domain/rule.ts";
import {
  type CountRequest,
  isApplied,
  isCountRequest,
  metadataRefusal,
  type SdkCall,
  type SdkCallResult,
  type ServerIdentity,
} from "../../../shared/domain/sdk-call.ts";
import { getOwn, sameValue } from "../../../shared/support/records.ts";
import { probeEvents } from "./probe-report.ts";

/** This is a century. The end of a longer reservation might not fit in a date. */
const MAX_RESERVATION_SECONDS = 100 * 365 * 24 * 3_600;

/** The fields by which an event names its server, and the call that caused it. */
type CallFields = Pick<EventOf<"CounterChanged">, "entity" | "call">;

type MetadataRequest = Extract<SdkCall["request"], { key: string }>;

const unchanged: Decision<SdkCallResult> = { events: [], result: {} };
const accept = (...events: Event[]): Decision<SdkCallResult> => ({ events, result: {} });
const refuse = (refusal: string): Decision<SdkCallResult> => ({ events: [], result: { refusal } });

/** Applies a sidecar's call to its own server, only once however often the call is sent. */
export const applyCall: Rule<{ server: ServerIdentity; call: SdkCall }, SdkCallResult> = {
  name: "sdk-call",
  version: 3,
  logsInput: true,
  decide(state, { server: { key, uid }, call }, { now }) {
    const server = state.server(key);
    const { request } = call;
    // The game waits for a result only from calls on counters, lists and players.
    if (server?.uid !== uid) return isCountRequest(request) ? refuse("not found: the GameServer is gone") : unchanged;
    if (!isApplied(call, server.lastCall)) return decideNewCall(server, call, now);
    return isCountRequest(request) ? { events: [], result: resultOfResentCall(server, request) } : unchanged;
  },
};

function decideNewCall(server: GameServer, call: SdkCall, now: number): Decision<SdkCallResult> {
  const { session, number, request } = call;
  const fields = { entity: server.key, call: { session, number } };
  if (isCountRequest(request)) {
    const { counts, answer } = changeCounts(server, request);
    return { events: countEvents(server, counts, request, fields), result: answer };
  }
  // If the game called before it knew of a new match, obeying Ready or Reserve would let the server be allocated again.
  // A server that is back at Scheduled has been recycled, so that match is over.
  const missedAllocation = server.allocations > call.allocations && server.state !== "Scheduled";
  const live = isLive(server);
  switch (request.kind) {
    case "ready":
      if (!live || missedAllocation || server.state === "Ready" || server.state === "RequestReady") return unchanged;
      return accept({ type: "Readied", ...fields });
    case "reserve":
      if (!live || missedAllocation) return unchanged;
      return accept({ type: "Reserved", ...fields, ...reservationEnd(Number(request.seconds), now) });
    case "allocate":
      if (!live) return unchanged;
      return accept({ type: "Allocated", ...fields, via: "sdk" });
    case "shutdown": {
      if (!live) return unchanged;
      const message = "the game called Shutdown";
      return accept({ type: "ShutdownRequested", ...fields, reason: "SdkShutdown", message }, ...recycleEvents(server));
    }
    case "unhealthy":
      // A game that has ended sends no pings, and its exit is the better explanation.
      if (!live || podHasEnded(server) || server.spec.health.disabled) return unchanged;
      return accept({ type: "MarkedUnhealthy", ...fields, reason: "HealthCheckFailed", message: request.message });
    case "probe":
      return accept(...probeEvents(server, request, call.allocations, fields));
    case "label":
    case "annotation":
      return setMetadata(server, request, fields);
  }
}

/** A reservation of 0 seconds or less has no end. */
function reservationEnd(seconds: number, now: number): { untilMs?: number } {
  return seconds > 0 ? { untilMs: now + Math.min(seconds, MAX_RESERVATION_SECONDS) * 1_000 } : {};
}

function setMetadata(server: GameServer, request: MetadataRequest, fields: CallFields): Decision<SdkCallResult> {
  const mapName = request.kind === "label" ? "labels" : "annotations";
  const current = server[mapName];
  const refusal = metadataRefusal(request, current);
  if (refusal) return refuse(refusal);
  const key = SDK_KEY_PREFIX + request.key;
  if (getOwn(current, key) === request.value) return unchanged;
  const tooLarge = sizeRefusal(server, { ...server, [mapName]: { ...current, [key]: request.value } });
  if (tooLarge) return refuse(`invalid ${request.kind}: ${tooLarge}`);
  return accept({ type: "MetadataChanged", ...fields, [mapName]: { [key]: request.value } });
}

/** The event for what `request` did to a counter, a list or the players, if it changed anything. */
function countEvents(before: Counts, after: Counts, request: CountRequest, fields: CallFields): Event[] {
  const isAboutPlayers = !("name" in request);
  if (isAboutPlayers) {
    const oldPlayers = playersOf(before);
    const players = playersOf(after);
    if (sameValue(oldPlayers, players)) return [];
    const difference = differenceOf(oldPlayers.ids, players.ids);
    return [{ type: "PlayersChanged", ...fields, capacity: players.capacity, ...difference }];
  }
  const { name } = request;
  if (request.kind === "counter") {
    const counter = getOwn(after.counters, name);
    if (!counter || sameValue(counter, getOwn(before.counters, name))) return [];
    return [{ type: "CounterChanged", ...fields, name, ...counter }];
  }
  const oldList = getOwn(before.lists, name);
  const list = getOwn(after.lists, name);
  if (!oldList || !list || sameValue(oldList, list)) return [];
  const difference = differenceOf(oldList.values, list.values);
  return [{ type: "ListChanged", ...fields, name, capacity: list.capacity, ...difference }];
}

/** The values to remove from `before`, and then to append, that turn it into `after`. */
function differenceOf(before: string[], after: string[]): { removed: string[]; added: string[] } {
  const remaining = new Set(after);
  const kept = before.filter((value) => remaining.has(value));
  // A manifest may repeat a value, and an event cannot remove only one of the two. The whole list is then replaced.
  if (!sameValue(kept, after.slice(0, kept.length))) return { removed: before, added: after };
  return { removed: before.filter((value) => !remaining.has(value)), added: after.slice(kept.length) };
}
