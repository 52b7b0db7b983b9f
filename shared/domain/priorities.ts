// How servers are ordered: by a fleet's or a request's priorities, and for scaling down.
import type { Priority } from "../agones/specs.ts";
import { own } from "../support/records.ts";
import type { GameServer } from "./entities.ts";

/** The room left in a counter or list, if the server has it. */
export function freeCapacity(server: GameServer, { type, key }: Pick<Priority, "type" | "key">): bigint | undefined {
  if (type === "Counter") {
    const counter = own(server.counters, key);
    return counter && BigInt(counter.capacity) - BigInt(counter.count);
  }
  const list = own(server.lists, key);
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
