// What a server holds besides its state: metadata, counters, lists and players.

import type { List, StringMap } from "../../../shared/agones/specs.ts";
import type { SyncedFields } from "../../../shared/agones/synced-fields.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { own, sameValue } from "../../../shared/support/records.ts";

function patchOf(logged: StringMap, shown: StringMap): Record<string, string | null> | undefined {
  const keys = [...new Set([...Object.keys(logged), ...Object.keys(shown)])];
  const changed = keys.filter((key) => own(logged, key) !== own(shown, key));
  return changed.length > 0 ? Object.fromEntries(changed.map((key) => [key, own(shown, key) ?? null])) : undefined;
}

function editOf(logged: List | undefined, { capacity, values }: List) {
  const had = new Set(logged?.values);
  const has = new Set(values);
  const removed = [...had].filter((value) => !has.has(value));
  const added = [...has].filter((value) => !had.has(value));
  return removed.length + added.length > 0 || capacity !== logged?.capacity ? { capacity, removed, added } : undefined;
}

export function* contentEvents(server: GameServer, shown: SyncedFields, players: List | undefined): Generator<Event> {
  const entity = server.key;
  const labels = patchOf(server.labels, shown.labels);
  const annotations = patchOf(server.annotations, shown.annotations);
  if (labels || annotations) {
    yield { type: "MetadataChanged", entity, ...(labels && { labels }), ...(annotations && { annotations }) };
  }
  for (const [name, counter] of Object.entries(shown.counters)) {
    if (!sameValue(own(server.counters, name), counter)) yield { type: "CounterChanged", entity, name, ...counter };
  }
  for (const [name, list] of Object.entries(shown.lists)) {
    const edit = editOf(own(server.lists, name), list);
    if (edit) yield { type: "ListChanged", entity, name, ...edit };
  }
  const edit = players && editOf(server.players && { ...server.players, values: server.players.ids }, players);
  if (edit) yield { type: "PlayersChanged", entity, ...edit };
}
