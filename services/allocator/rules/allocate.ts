import { checkAnnotationSize } from "../../../shared/agones/metadata.ts";
import { type LabelSelector, matchesLabels } from "../../../shared/agones/selectors.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { nodeLoads } from "../../../shared/domain/indexes.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { Circumstances, Rule } from "../../../shared/domain/rule.ts";
import type { Scheduling, StringMap } from "../../../shared/domain/specs.ts";
import { offers } from "./offers.ts";
import { anyAtRandom, anyNearFirst, firstPacked, type Search } from "./order.ts";
import { STANDINGS, standingDependsOn, standingOf } from "./standing.ts";

export interface ServerSelector extends LabelSelector {
  state: "Ready" | "Allocated";
}

/** Logged with each allocation, so a field may be added as optional, never changed or removed. */
export interface AllocationInput {
  namespace: string;
  /** The first that matches any server wins. */
  selectors: ServerSelector[];
  scheduling: Scheduling;
  labels?: StringMap;
  annotations?: StringMap;
  /** Set while allocators are colliding: Packed then picks at random among about this many of its first choices. */
  spread?: number;
}

export type AllocationResult =
  | { is: "allocated"; server: EntityKey }
  | { is: "noCapacity" }
  /** Servers matched, but none has room for the annotations. */
  | { is: "annotationsTooLarge" };

/** With this many servers to choose from for each waiting call, few picks of two allocators meet. */
export const SPREAD_PER_CALL = 8;
/** One loss may be to the game's own update, which is no reason to leave Agones's order. */
const LOSSES_BEFORE_SPREADING = 2;

function pick(search: Search, { scheduling, spread }: AllocationInput, { attempt }: Circumstances) {
  if (scheduling === "Distributed") return anyAtRandom(search);
  if (spread === undefined && attempt < LOSSES_BEFORE_SPREADING) return firstPacked(search);
  return anyNearFirst(search, (spread ?? SPREAD_PER_CALL) * 4 ** attempt);
}

const hasRoomFor = (server: GameServer, annotations: StringMap | undefined): boolean =>
  !annotations || checkAnnotationSize({ ...server.annotations, ...annotations }).length === 0;

export const allocate: Rule<AllocationInput, AllocationResult> = {
  name: "allocate",
  version: 1,
  logsInput: true,
  decide(state, input, circumstances) {
    const { namespace, labels, annotations } = input;
    const loads = state.index(nodeLoads);
    const loadOf = (nodeName: string) => loads.of(nodeName);
    let lackedRoom = false;
    for (const selector of input.selectors) {
      const shelves = state.index(offers).shelvesFor(namespace, selector.state, selector);
      for (const standing of STANDINGS) {
        const accepts = (key: EntityKey): boolean => {
          const server = state.server(key) as GameServer;
          if (!matchesLabels(selector, server.labels) || standingOf(state, server) !== standing) return false;
          // Passed over, not refused: one full server at the head of the order must not fail every request.
          const fits = hasRoomFor(server, annotations);
          lackedRoom ||= !fits;
          return fits;
        };
        const server = pick({ shelves, accepts, loadOf, random: circumstances.random }, input, circumstances);
        if (server === undefined) continue;
        const patch = { ...(labels && { labels }), ...(annotations && { annotations }) };
        return {
          events: [{ type: "Allocated", entity: server, via: "allocator", ...patch }],
          dependsOn: standingDependsOn(state.server(server) as GameServer),
          result: { is: "allocated", server },
        };
      }
    }
    return { events: [], result: { is: lackedRoom ? "annotationsTooLarge" : "noCapacity" } };
  },
};
