import { type Counts, playersOf } from "../../../shared/domain/counts.ts";
import type { Event, EventOf } from "../../../shared/domain/events.ts";
import type { CountRequest } from "../../../shared/domain/sdk-call.ts";
import { own, sameValue } from "../../../shared/support/records.ts";

type Cause = Pick<EventOf<"CounterChanged">, "entity" | "call">;

function difference(before: string[], after: string[]): { removed: string[]; added: string[] } {
  const staying = new Set(after);
  const kept = before.filter((value) => staying.has(value));
  // A manifest may repeat a value, and an event cannot remove only one of the two.
  if (!sameValue(kept, after.slice(0, kept.length))) return { removed: before, added: after };
  return { removed: before.filter((value) => !staying.has(value)), added: after.slice(kept.length) };
}

/** What `request` made of `before`, as an event, if it changed anything. */
export function countEvents(before: Counts, after: Counts, request: CountRequest, cause: Cause): Event[] {
  if (!("name" in request)) {
    const was = playersOf(before);
    const players = playersOf(after);
    if (sameValue(was, players)) return [];
    return [{ type: "PlayersChanged", ...cause, capacity: players.capacity, ...difference(was.ids, players.ids) }];
  }
  const { name } = request;
  if (request.kind === "counter") {
    const counter = own(after.counters, name);
    if (!counter || sameValue(counter, own(before.counters, name))) return [];
    return [{ type: "CounterChanged", ...cause, name, ...counter }];
  }
  const was = own(before.lists, name);
  const list = own(after.lists, name);
  if (!was || !list || sameValue(was, list)) return [];
  return [{ type: "ListChanged", ...cause, name, capacity: list.capacity, ...difference(was.values, list.values) }];
}
