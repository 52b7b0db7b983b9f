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
    if (left === undefined || right === undefined) return left === undefined ? 1 : -1;
    return left < right === (priority.order === "Ascending") ? -1 : 1;
  }
  return 0;
}
