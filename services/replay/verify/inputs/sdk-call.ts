import { SDK_KEY_PREFIX } from "../../../../shared/agones/names.ts";
import type { GameServer } from "../../../../shared/domain/entities.ts";
import type { Event, EventOf } from "../../../../shared/domain/events.ts";
import { evolveServer } from "../../../../shared/domain/evolve/server.ts";
import type { Call, ServerIdentity } from "../../../../shared/domain/sdk-call.ts";
import { own } from "../../../../shared/support/records.ts";
import { type Rebuild, requireServer, subjectOf } from "./rebuild.ts";

type Request = Call["request"];

/** Adding or removing one value keeps the repeats that a manifest may have put in, and an update does not. */
function listRequest(server: GameServer, event: EventOf<"ListChanged">): Request {
  const { name, capacity, removed, added } = event;
  const keepsCapacity = own(server.lists, name)?.capacity === capacity;
  const [value] = [...removed, ...added];
  if (keepsCapacity && value !== undefined) {
    if (removed.length === 0 && added.length === 1) return { kind: "listAdd", name, value };
    if (added.length === 0 && new Set(removed).size === 1) return { kind: "listRemove", name, value };
  }
  const values = own(evolveServer(server, event, { position: 0, timeMs: 0 }).lists, name)?.values;
  return { kind: "list", name, values, ...(!keepsCapacity && { capacity }) };
}

function requestOf(server: GameServer, event: Event, now: number): Request {
  switch (event.type) {
    case "Readied":
      return { kind: "ready" };
    case "Allocated":
      return { kind: "allocate" };
    case "ShutdownRequested":
      return { kind: "shutdown" };
    case "MarkedUnhealthy":
      return { kind: "unhealthy", message: event.message };
    case "Reserved":
      return { kind: "reserve", seconds: String(Math.round(((event.untilMs ?? now) - now) / 1_000)) };
    case "MetadataChanged": {
      const [key = "", value] = Object.entries(event.labels ?? event.annotations ?? {})[0] ?? [];
      return { kind: event.labels ? "label" : "annotation", key: key.slice(SDK_KEY_PREFIX.length), value: value ?? "" };
    }
    case "CounterChanged":
      return { kind: "counter", name: event.name, count: event.count, capacity: event.capacity };
    case "ListChanged":
      return listRequest(server, event);
    case "PlayersChanged": {
      const [value] = [...event.added, ...event.removed];
      if (value === undefined) return { kind: "playerCapacity", capacity: event.capacity };
      return { kind: event.added.length > 0 ? "playerConnect" : "playerDisconnect", value };
    }
    default:
      throw new Error(`no SDK call gives ${event.type}`);
  }
}

/** For a commit that does not hold its call. The game is taken to have known of every allocation. */
export const sdkCall: Rebuild<{ server: ServerIdentity; call: Call }> = (commit, state) => {
  const server = requireServer(state, subjectOf(commit));
  const [event] = commit.events;
  if (!event || !("call" in event) || !event.call) throw new Error("its first event names no call");
  const { key, uid, allocations } = server;
  return { server: { key, uid }, call: { ...event.call, allocations, request: requestOf(server, event, commit.now) } };
};
