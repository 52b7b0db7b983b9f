import { UserError } from "../support/errors.ts";
import { quote } from "../support/quote.ts";
import { closest } from "../support/suggest.ts";
import { targetOf } from "./autoscalers.ts";
import type { Autoscaler, Entity, GameServer, GameServerSet } from "./entities.ts";
import { EVENT_TYPES, type EventType } from "./events.ts";
import type { Change } from "./evolve/evolve.ts";
import { fleetOf } from "./game-server.ts";
import { type EntityKey, kindOf, namespaceOf, nodeKey } from "./keys.ts";

/** An event must meet all that are given. */
export interface EventFilter {
  entity?: EntityKey;
  namespace?: string;
  types?: EventType[];
  fleet?: EntityKey;
  node?: string;
}

/** Each text may hold several names, separated by commas, in any case. */
export function eventTypesIn(texts: string[]): EventType[] {
  const known = [...EVENT_TYPES];
  const names = texts.flatMap((text) => text.split(",").map((name) => name.trim())).filter(Boolean);
  if (names.length === 0) throw new UserError("give an event type, such as Allocated");
  return names.map((name) => {
    const wanted = name.toLowerCase();
    const type = known.find((candidate) => candidate.toLowerCase() === wanted);
    if (type) return type;
    const guess = closest(name, known) ?? known.filter((other) => other.toLowerCase().includes(wanted)).join(" or ");
    const hint = guess ? `did you mean ${guess}?` : `choose from ${known.join(", ")}`;
    throw new UserError(`there is no event type ${quote(name)}; ${hint}`);
  });
}

const isServer = (entity: Entity): entity is GameServer => kindOf(entity.key) === "gs";
const isSet = (entity: Entity): entity is GameServerSet => kindOf(entity.key) === "gss";

function inFleet(entity: Entity | undefined, fleet: EntityKey): boolean {
  if (!entity) return false;
  if (kindOf(entity.key) === "fas") return targetOf(entity as Autoscaler) === fleet;
  return isServer(entity) ? fleetOf(entity) === fleet : isSet(entity) && entity.owner?.key === fleet;
}

const onNode = (entity: Entity | undefined, node: string): boolean =>
  !!entity && isServer(entity) && (entity.pod?.nodeName === node || entity.placement?.nodeName === node);

function concernsNode({ event, before, after }: Change, node: string): boolean {
  if ("suspectedNodes" in event) return event.suspectedNodes.includes(node);
  return event.entity === nodeKey(node) || onNode(before, node) || onNode(after, node);
}

/** Looks at the entity on both sides of the event, so that arrivals and deletions are included. */
export function matches(change: Change, { entity, namespace, types, fleet, node }: EventFilter): boolean {
  const { event, before, after } = change;
  return (
    (entity === undefined || event.entity === entity) &&
    (namespace === undefined || namespaceOf(event.entity) === namespace) &&
    (types === undefined || types.includes(event.type)) &&
    (fleet === undefined || event.entity === fleet || inFleet(before, fleet) || inFleet(after, fleet)) &&
    (node === undefined || concernsNode(change, node))
  );
}
