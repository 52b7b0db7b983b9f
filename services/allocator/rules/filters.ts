// What a request asks of each single server. Selection and the explanation of a refusal both read it from here.
import { checkAnnotationSize } from "../../../shared/agones/metadata.ts";
import { matchesLabels } from "../../../shared/agones/selectors.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { Priority } from "../../../shared/domain/specs.ts";
import type { Int64 } from "../../../shared/support/int64.ts";
import { own } from "../../../shared/support/records.ts";
import { effectOn, inNameOrder, quoted } from "./actions.ts";
import type { AllocationInput, CounterFilter, ServerSelector } from "./input.ts";
import { type Bound, isWithin } from "./measures.ts";

export interface Filter {
  /** Shown to the caller. */
  name: string;
  passes(server: GameServer): boolean;
  /** Every server that passes lies within these, so an index can leave the others out unseen. */
  bounds: Bound[];
}

const between = (min: Int64 | undefined, max: Int64 | undefined) => ({
  min: BigInt(min ?? 0),
  ...(max !== undefined && { max: BigInt(max) }),
});

function boundsOf(type: Priority["type"], key: string, filter: CounterFilter): Bound[] {
  const { minCount, maxCount, minAvailable, maxAvailable } = filter;
  const room: Bound = { type, key, of: "room", ...between(minAvailable, maxAvailable) };
  if (minCount === undefined && maxCount === undefined) return [room];
  return [room, { type, key, of: "count", ...between(minCount, maxCount) }];
}

function gaugeFilter(type: Priority["type"], key: string, filter: CounterFilter, value?: string): Filter {
  const bounds = boundsOf(type, key, filter);
  return {
    name: `${type.toLowerCase()} ${quoted(key)}`,
    bounds,
    passes: (server) =>
      bounds.every((bound) => isWithin(server, bound)) &&
      (value === undefined || own(server.lists, key)?.values.includes(value) === true),
  };
}

export const LABELS = "labels";

export const selectorFilters = (selector: ServerSelector): Filter[] => [
  { name: LABELS, bounds: [], passes: (server) => matchesLabels(selector, server.labels) },
  ...inNameOrder(selector.counters).map(([key, filter]) => gaugeFilter("Counter", key, filter)),
  ...inNameOrder(selector.lists).map(([key, filter]) => gaugeFilter("List", key, filter, filter.containsValue)),
];

/** Lists give no bound: a full one takes a value that it holds already. */
const boundsOfActions = ({ counters }: AllocationInput): Bound[] =>
  inNameOrder(counters).flatMap(([key, { action, amount, capacity }]): Bound[] => {
    if (action === undefined || capacity !== undefined) return [];
    return [{ type: "Counter", key, of: action === "Decrement" ? "count" : "room", min: BigInt(amount ?? 0) }];
  });

export function actionFilters(input: AllocationInput): Filter[] {
  if (!input.allOrNothing) return [];
  const passes = (server: GameServer): boolean => {
    const { clipped, skipped } = effectOn(server, input);
    return !clipped && skipped.length === 0;
  };
  return [{ name: "all-or-nothing", bounds: boundsOfActions(input), passes }];
}

export const hasRoomForAnnotations = (server: GameServer, { annotations }: AllocationInput): boolean =>
  !annotations || checkAnnotationSize({ ...server.annotations, ...annotations }).length === 0;
