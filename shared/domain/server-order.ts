// How servers are ordered: by a fleet's or a request's priorities, and for scaling down.
import type { GameServerSetSpec, Priority } from "../agones/specs.ts";
import { compareText, getOwn } from "../support/records.ts";
import type { GameServer } from "./entities.ts";
import { isBeforeReady } from "./game-server.ts";
import { nodeLoads } from "./indexes.ts";
import type { StateView } from "./state.ts";

/** The room left in a counter or list, if the server has it. */
export function freeCapacity(server: GameServer, { type, key }: Pick<Priority, "type" | "key">): bigint | undefined {
  if (type === "Counter") {
    const counter = getOwn(server.counters, key);
    return counter && BigInt(counter.capacity) - BigInt(counter.count);
  }
  const list = getOwn(server.lists, key);
  return list && BigInt(list.capacity) - BigInt(list.values.length);
}

/** The first priority that separates the two decides. A server with the key comes first in either order. */
export function compareByPriorities(a: GameServer, b: GameServer, priorities: readonly Priority[] = []): number {
  for (const priority of priorities) {
    const left = freeCapacity(a, priority);
    const right = freeCapacity(b, priority);
    if (left === right) continue;
    if (left === undefined) return 1;
    if (right === undefined) return -1;
    const ascending = left < right ? -1 : 1;
    return priority.order === "Ascending" ? ascending : -ascending;
  }
  return 0;
}

/** Sorts servers in the order in which to remove them. Packed scheduling empties the least used nodes first. */
export function inScaleDownOrder(
  state: StateView,
  servers: Iterable<GameServer>,
  { scheduling, priorities }: Pick<GameServerSetSpec, "scheduling" | "priorities">,
): GameServer[] {
  if (scheduling !== "Packed") {
    return [...servers].sort(
      (a, b) => compareByPriorities(a, b, priorities) || a.createdMs - b.createdMs || compareText(a.name, b.name),
    );
  }
  const loads = state.index(nodeLoads);
  const ranked = [...servers].map((server) => {
    const name = server.placement?.nodeName ?? "";
    const { ready, allocated } = loads.of(name);
    const load = state.nodeNamed(name) ? ready + allocated : 0;
    // Nodes without any load are not told apart.
    return { server, load, node: load > 0 ? name : "" };
  });
  ranked.sort(
    (a, b) =>
      a.load - b.load ||
      compareText(a.node, b.node) ||
      Number(isBeforeReady(b.server)) - Number(isBeforeReady(a.server)) ||
      compareByPriorities(a.server, b.server, priorities) ||
      compareText(a.server.name, b.server.name),
  );
  return ranked.map(({ server }) => server);
}
