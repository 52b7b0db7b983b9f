// Selects events by entity, namespace, type, fleet or node.
import { UserError } from "../support/errors.ts";
import { quote } from "../support/quote.ts";
import { closestMatch } from "../support/suggest.ts";
import { targetFleetKey } from "./autoscalers.ts";
import type { Autoscaler, Entity, GameServer, GameServerSet } from "./entities.ts";
import { EVENT_TYPES, type EventType } from "./events.ts";
import type { Change } from "./evolve/evolve.ts";
import { fleetOf } from "./game-server.ts";
import { type EntityKey, kindOf, namespaceOf, nodeKey } from "./keys.ts";

/** An event must meet every condition that is given. */
export interface EventFilter {
  entity?: EntityKey;
  namespace?: string;
  /** The event must be in one of these. */
  namespaces?: string[];
  types?: EventType[];
  fleet?: EntityKey;
  node?: string;
}

function eventTypeNamed(name: string): EventType {
  const known = [...EVENT_TYPES];
  const wanted = name.toLowerCase();
  const type = known.find((candidate) => candidate.toLowerCase() === wanted);
  if (type) return type;
  const partialMatches = known.filter((candidate) => candidate.toLowerCase().includes(wanted));
  const guess = closestMatch(name, known) ?? partialMatches.join(" or ");
  const hint = guess ? `did you mean ${guess}?` : `choose from ${known.join(", ")}`;
  throw new UserError(`there is no event type ${quote(name)}; ${hint}`);
}

/** Each text may hold several names, separated by commas, in any case. */
export function parseEventTypes(texts: string[]): EventType[] {
  const names = texts.flatMap((text) => text.split(",").map((name) => name.trim())).filter(Boolean);
  if (names.length === 0) throw new UserError("give an event type, such as Allocated");
  return names.map(eventTypeNamed);
}

const isAutoscaler = (entity: Entity): entity is Autoscaler => kindOf(entity.key) === "fas";
const isServer = (entity: Entity): entity is GameServer => kindOf(entity.key) === "gs";
const isSet = (entity: Entity): entity is GameServerSet => kindOf(entity.key) === "gss";

function isInFleet(entity: Entity | undefined, fleet: EntityKey): boolean {
  if (!entity) return false;
  if (isAutoscaler(entity)) return targetFleetKey(entity) === fleet;
  if (isServer(entity)) return fleetOf(entity) === fleet;
  return isSet(entity) && entity.owner?.key === fleet;
}

function isOnNode(entity: Entity | undefined, node: string): boolean {
  if (!entity || !isServer(entity)) return false;
  return entity.pod?.nodeName === node || entity.placement?.nodeName === node;
}

function concernsNode({ event, before, after }: Change, node: string): boolean {
  if ("suspectedNodes" in event) return event.suspectedNodes.includes(node);
  return event.entity === nodeKey(node) || isOnNode(before, node) || isOnNode(after, node);
}

/** Looks at the entity both before and after the event, so that arrivals and deletions are included. */
export function matchesFilter(change: Change, filter: EventFilter): boolean {
  const { entity, namespace, namespaces, types, fleet, node } = filter;
  const { event, before, after } = change;
  return (
    (entity === undefined || event.entity === entity) &&
    (namespace === undefined || namespaceOf(event.entity) === namespace) &&
    (namespaces === undefined || namespaces.includes(namespaceOf(event.entity))) &&
    (types === undefined || types.includes(event.type)) &&
    (fleet === undefined || event.entity === fleet || isInFleet(before, fleet) || isInFleet(after, fleet)) &&
    (node === undefined || concernsNode(change, node))
  );
}
