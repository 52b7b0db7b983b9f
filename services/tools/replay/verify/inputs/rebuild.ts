import type { GameServer } from "../../../../../shared/domain/entities.ts";
import type { EventOf, EventType } from "../../../../../shared/domain/events.ts";
import type { EntityKey } from "../../../../../shared/domain/keys.ts";
import type { ServerReference } from "../../../../../shared/domain/observe.ts";
import type { StateView } from "../../../../../shared/domain/state.ts";
import type { Commit } from "../../../../../shared/log/record.ts";

/**
 * Works out, from a commit's events, an input that would have led to them. A value that came from outside is taken
 * from the events, so recomputing shows that the state allowed them, not that the value was true. It may throw.
 */
export type Rebuild<Input> = (commit: Commit, state: StateView) => Input;

export const findEvent = <Type extends EventType>({ events }: Commit, type: Type): EventOf<Type> | undefined =>
  events.find((event): event is EventOf<Type> => event.type === type);

export function requireEvent<Type extends EventType>(commit: Commit, type: Type): EventOf<Type> {
  const event = findEvent(commit, type);
  if (!event) throw new Error(`the commit has no ${type}`);
  return event;
}

export const subjectOf = ({ events }: Commit): EntityKey => events[0]?.entity ?? "";

export function requireServer(state: StateView, key: EntityKey): GameServer {
  const server = state.server(key);
  if (!server) throw new Error(`there is no ${key}`);
  return server;
}

export const serverReference: Rebuild<ServerReference> = (commit, state) => {
  const { key, uid } = requireServer(state, subjectOf(commit));
  return { key, uid };
};

/** An event's own fields. */
export function fieldsOf<Value extends { type: EventType; entity: EntityKey }>(event: Value) {
  const { type: _type, entity: _entity, ...fields } = event;
  return fields;
}
