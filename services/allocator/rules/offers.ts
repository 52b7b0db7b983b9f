import type { LabelSelector } from "../../../shared/agones/selectors.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { isLeaving } from "../../../shared/domain/game-server.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { Index, IndexDefinition } from "../../../shared/domain/state.ts";

/** The servers of one pool on one node, sorted by key and so by name. Never empty. */
export interface Shelf {
  nodeName: string;
  keys: EntityKey[];
}

/** Servers of one namespace and state that share a label. Its shelves are sorted by node name. */
interface Pool {
  size: number;
  shelves: Shelf[];
}

/** Where `wanted` is, or belongs, in a sorted array. */
function placeOf<T>(items: readonly T[], wanted: string, textOf: (item: T) => string): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (textOf(items[middle] as T) < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

const nodeNameOf = (shelf: Shelf): string => shelf.nodeName;

/** No state or label holds a space. A request's namespace may, so it is quoted. */
const scopeName = (namespace: string, state: string): string => state + JSON.stringify(namespace);
const poolName = (...parts: string[]): string => parts.join(" ");

function poolsOf({ namespace, state, labels }: GameServer): string[] {
  const all = scopeName(namespace, state);
  return [all, ...Object.entries(labels).flatMap(([key, value]) => [poolName(all, key), poolName(all, key, value)])];
}

/** The node under which a server is offered, if it is. */
const offeredOn = (server: GameServer | undefined): string | undefined =>
  server && (server.state === "Ready" || server.state === "Allocated") && !isLeaving(server)
    ? server.placement?.nodeName
    : undefined;

/** The servers that a request may ask for. All is kept sorted, so the order in which they came leaves no trace. */
export class Offers implements Index<GameServer> {
  readonly #pools = new Map<string, Pool>();

  update(before: GameServer | undefined, after: GameServer | undefined): void {
    const [from, to] = [offeredOn(before), offeredOn(after)];
    if (from === to && before?.state === after?.state && before?.labels === after?.labels) return;
    if (before && from !== undefined) for (const name of poolsOf(before)) this.#remove(name, from, before.key);
    if (after && to !== undefined) for (const name of poolsOf(after)) this.#add(name, to, after.key);
  }

  #add(name: string, nodeName: string, key: EntityKey): void {
    const pool = this.#pools.get(name) ?? { size: 0, shelves: [] };
    this.#pools.set(name, pool);
    pool.size += 1;
    const place = placeOf(pool.shelves, nodeName, nodeNameOf);
    const shelf = pool.shelves[place];
    if (shelf?.nodeName === nodeName) shelf.keys.splice(placeOf(shelf.keys, key, String), 0, key);
    else pool.shelves.splice(place, 0, { nodeName, keys: [key] });
  }

  #remove(name: string, nodeName: string, key: EntityKey): void {
    const pool = this.#pools.get(name) as Pool;
    const place = placeOf(pool.shelves, nodeName, nodeNameOf);
    const { keys } = pool.shelves[place] as Shelf;
    keys.splice(placeOf(keys, key, String), 1);
    if (keys.length === 0) pool.shelves.splice(place, 1);
    if (--pool.size === 0) this.#pools.delete(name);
  }

  /** Shelves that hold every match once, and as few other servers as any one part of the selector allows. */
  shelvesFor(namespace: string, state: string, { matchLabels, matchExpressions }: LabelSelector): Shelf[] {
    const all = scopeName(namespace, state);
    const choices = [[all], ...Object.entries(matchLabels).map(([key, value]) => [poolName(all, key, value)])];
    for (const { key, operator, values } of matchExpressions) {
      if (operator === "In") choices.push([...new Set(values)].map((value) => poolName(all, key, value)));
      if (operator === "Exists") choices.push([poolName(all, key)]);
    }
    const sizeOf = (names: string[]) => names.reduce((sum, name) => sum + (this.#pools.get(name)?.size ?? 0), 0);
    const narrowest = choices.reduce((best, names) => (sizeOf(names) < sizeOf(best) ? names : best));
    return narrowest.flatMap((name) => this.#pools.get(name)?.shelves ?? []);
  }
}

export const offers: IndexDefinition<"gs", Offers> = { kind: "gs", create: () => new Offers() };
