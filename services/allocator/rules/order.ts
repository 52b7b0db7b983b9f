// Which of the acceptable servers is taken.
import type { Load } from "../../../shared/domain/indexes.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { Random } from "../../../shared/support/random.ts";
import type { Shelf } from "./offers.ts";

export interface Search {
  shelves: Shelf[];
  accepts(key: EntityKey): boolean;
  loadOf(nodeName: string): Load;
  random: Random;
}

/** After this many draws that miss, matches are rare, and listing them is quicker. */
const DRAWS = 16;

const fullestFirst = (a: Load, b: Load): number => b.allocated - a.allocated || b.ready - a.ready;

/** Agones's Packed order: the node with most Allocated servers, then with most Ready ones, then the server's name. */
export function firstPacked({ shelves, accepts, loadOf }: Search): EntityKey | undefined {
  let best: { key: EntityKey; load: Load } | undefined;
  for (const { nodeName, keys } of shelves) {
    const load = loadOf(nodeName);
    const order = best ? fullestFirst(load, best.load) : -1;
    if (order > 0) continue;
    const key = keys.find(accepts);
    if (key !== undefined && (!best || order < 0 || key < best.key)) best = { key, load };
  }
  return best?.key;
}

function keyAt(shelves: Shelf[], place: number): EntityKey | undefined {
  let rest = place;
  for (const { keys } of shelves) {
    if (rest < keys.length) return keys[rest];
    rest -= keys.length;
  }
  return undefined;
}

/** Each acceptable server is as likely as any other. */
export function anyAtRandom({ shelves, accepts, random }: Search): EntityKey | undefined {
  const size = shelves.reduce((sum, { keys }) => sum + keys.length, 0);
  for (let draw = 0; draw < Math.min(DRAWS, size); draw++) {
    const key = keyAt(shelves, random.below(size));
    if (key !== undefined && accepts(key)) return key;
  }
  const matches = shelves.flatMap(({ keys }) => keys.filter(accepts));
  return matches.length === 0 ? undefined : matches[random.below(matches.length)];
}

/** Nearly Packed: any server on the fullest nodes that have `spread` candidates between them. */
export function anyNearFirst(search: Search, spread: number): EntityKey | undefined {
  const ranked = search.shelves
    .map((shelf) => ({ shelf, load: search.loadOf(shelf.nodeName) }))
    .sort((a, b) => fullestFirst(a.load, b.load));
  let [shelves, size]: [Shelf[], number] = [[], 0];
  for (const { shelf } of ranked) {
    shelves.push(shelf);
    size += shelf.keys.length;
    if (size < spread) continue;
    const key = anyAtRandom({ ...search, shelves });
    if (key !== undefined) return key;
    [shelves, size] = [[], 0];
  }
  return anyAtRandom({ ...search, shelves });
}
