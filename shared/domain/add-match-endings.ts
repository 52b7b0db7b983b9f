// Adds MatchEnded to a decision. Every commit passes through here, so no rule can end a match and leave it out.
import type { GameServer } from "./entities.ts";
import { type Event, isServerEvent } from "./events.ts";
import { serverAfter } from "./evolve/server.ts";
import { MATCH_LEVEL } from "./format.ts";
import type { EntityKey } from "./keys.ts";
import { matchEndedBy, mayEndMatch } from "./matches.ts";
import type { StateView } from "./state.ts";

/** Each MatchEnded follows its cause. If the cause removes the server, it comes first, while the server is there. */
export function addMatchEndings(state: StateView, events: Event[], now: number): Event[] {
  if (state.level < MATCH_LEVEL || !events.some(mayEndMatch)) return events;
  const at = { position: state.position + 1, timeMs: now };
  // One decision can allocate a server and end it, or end it in two ways.
  const changed = new Map<EntityKey, GameServer | undefined>();
  const all: Event[] = [];
  for (const event of events) {
    if (!isServerEvent(event)) {
      all.push(event);
      continue;
    }
    const before = changed.has(event.entity) ? changed.get(event.entity) : state.server(event.entity);
    const after = serverAfter(state, before, event, at);
    changed.set(event.entity, after);
    const ended = before && matchEndedBy(state, before, event, now);
    if (!ended) all.push(event);
    else if (after?.uid === ended.uid) all.push(event, ended);
    else all.push(ended, event);
  }
  return all;
}
