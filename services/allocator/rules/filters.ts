// What a request asks of each single server. Selection and the explanation of a refusal both read it from here.

import type { Priority } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { Int64 } from "../../../shared/support/int64.ts";
import { own } from "../../../shared/support/records.ts";
import { effectOn, inNameOrder, quoted, stepsOfActions } from "./actions.ts";
import type { AllocationInput, CounterFilter, ServerSelector } from "./input.ts";
import { labelMatcher } from "./labels.ts";
import { type Bound, isWithin } from "./measures.ts";
import { type Lack, roomCheck } from "./room.ts";
import { GAUGE_STEPS, type Work } from "./work.ts";

const STEPS_TO_MAKE_FILTER = 20;
/** Of a list that is searched. */
const VALUES_PER_STEP = 4;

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

function gaugeFilter(type: Priority["type"], key: string, filter: CounterFilter, work: Work, value?: string): Filter {
  work.spend(STEPS_TO_MAKE_FILTER);
  const bounds = boundsOf(type, key, filter);
  return {
    name: `${type.toLowerCase()} ${quoted(key)}`,
    bounds,
    passes(server) {
      // First, because few servers hold the value, and the indexes have narrowed the bounds already.
      if (value !== undefined) {
        const values = own(server.lists, key)?.values ?? [];
        work.spend(GAUGE_STEPS + Math.ceil(values.length / VALUES_PER_STEP));
        if (!values.includes(value)) return false;
      }
      work.spend(GAUGE_STEPS * bounds.length);
      return bounds.every((bound) => isWithin(server, bound));
    },
  };
}

export const LABELS = "labels";

export function selectorFilters(selector: ServerSelector, work: Work): Filter[] {
  work.spend(STEPS_TO_MAKE_FILTER);
  const matches = labelMatcher(selector, work);
  return [
    { name: LABELS, bounds: [], passes: (server) => matches(server.labels) },
    ...inNameOrder(selector.counters).map(([key, filter]) => gaugeFilter("Counter", key, filter, work)),
    ...inNameOrder(selector.lists).map(([key, filter]) => gaugeFilter("List", key, filter, work, filter.containsValue)),
  ];
}

/** Lists give no bound: a full one takes a value that it holds already. */
const boundsOfActions = ({ counters }: AllocationInput): Bound[] =>
  inNameOrder(counters).flatMap(([key, { action, amount, capacity }]): Bound[] => {
    if (action === undefined || capacity !== undefined) return [];
    return [{ type: "Counter", key, of: action === "Decrement" ? "count" : "room", min: BigInt(amount ?? 0) }];
  });

export function actionFilters(input: AllocationInput, work: Work): Filter[] {
  if (!input.allOrNothing) return [];
  const passes = (server: GameServer): boolean => {
    work.spend(stepsOfActions(server, input));
    const { clipped, skipped } = effectOn(server, input);
    return !clipped && skipped.length === 0;
  };
  return [{ name: "all-or-nothing", bounds: boundsOfActions(input), passes }];
}

/** Judges servers for one request. Their state and standing are for the caller to check. */
export class Acceptance {
  /** What the last server that failed on room alone had no room for. */
  lack: Lack | undefined;
  readonly #work: Work;
  readonly #ofActions: Filter[];
  readonly #lackOf: (server: GameServer) => Lack | undefined;

  constructor(input: AllocationInput, work: Work) {
    this.#work = work;
    this.#ofActions = actionFilters(input, work);
    this.#lackOf = roomCheck(input, work);
  }

  of(selector: ServerSelector): { bounds: Bound[]; accepts(server: GameServer): boolean } {
    const filters = [...selectorFilters(selector, this.#work), ...this.#ofActions];
    const accepts = (server: GameServer): boolean => {
      for (const { passes } of filters) if (!passes(server)) return false;
      // Passed over, not refused: one full server at the head of the order must not fail every request.
      const lack = this.#lackOf(server);
      this.lack = lack ?? this.lack;
      return lack === undefined;
    };
    return { bounds: filters.flatMap((filter) => filter.bounds), accepts };
  }
}

/** Whether a request would take the server, leaving aside its standing and its room. */
export function suits(server: GameServer, input: AllocationInput, work: Work): boolean {
  const passes = (filter: Filter) => filter.passes(server);
  const isSelected = (selector: ServerSelector): boolean =>
    selector.state === server.state &&
    // Most fail here, before any filter is made.
    labelMatcher(selector, work)(server.labels) &&
    selectorFilters(selector, work).every(passes);
  work.spend(input.selectors.length);
  return (
    server.namespace === input.namespace && input.selectors.some(isSelected) && actionFilters(input, work).every(passes)
  );
}
