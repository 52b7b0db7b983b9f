// The events that record changes to what a server holds besides its state: metadata, counters, lists and players.

import type { List, StringMap } from "../../../shared/agones/specs.ts";
import type { SyncedFields } from "../../../shared/agones/synced-fields.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { getOwn, sameValue } from "../../../shared/support/records.ts";

function mapPatch(logged: StringMap, observed: StringMap): Record<string, string | null> | undefined {
  const keys = [...new Set([...Object.keys(logged), ...Object.keys(observed)])];
  const changed = keys.filter((key) => getOwn(logged, key) !== getOwn(observed, key));
  return changed.length > 0
    ? Object.fromEntries(changed.map((key) => [key, getOwn(observed, key) ?? null]))
    : undefined;
}

function listChange(logged: List | undefined, { capacity, values }: List) {
  const before = new Set(logged?.values);
  const after = new Set(values);
  const removed = [...before].filter((value) => !after.has(value));
  const added = [...after].filter((value) => !before.has(value));
  const isSame = removed.length + added.length === 0 && capacity === logged?.capacity;
  return isSame ? undefined : { capacity, removed, added };
}

export function* contentEvents(
  server: GameServer,
  observed: SyncedFields,
  players: List | undefined,
): Generator<Event> {
  const entity = server.key;
  const labels = mapPatch(server.labels, observed.labels);
  const annotations = mapPatch(server.annotations, observed.annotations);
  if (labels || annotations) {
    yield { type: "MetadataChanged", entity, ...(labels && { labels }), ...(annotations && { annotations }) };
  }
  for (const [name, counter] of Object.entries(observed.counters)) {
    if (!sameValue(getOwn(server.counters, name), counter)) yield { type: "CounterChanged", entity, name, ...counter };
  }
  for (const [name, list] of Object.entries(observed.lists)) {
    const change = listChange(getOwn(server.lists, name), list);
    if (change) yield { type: "ListChanged", entity, name, ...change };
  }
  const loggedPlayers = server.players && { capacity: server.players.capacity, values: server.players.ids };
  const change = players && listChange(loggedPlayers, players);
  if (change) yield { type: "PlayersChanged", entity, ...change };
}
