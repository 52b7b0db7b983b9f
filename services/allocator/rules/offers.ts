import type { LabelSelector } from "../../../shared/agones/selectors.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { isLeaving } from "../../../shared/domain/game-server.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { Index, IndexDefinition } from "../../../shared/domain/state.ts";
import { firstPlace, type Offer, Shelf } from "./shelf.ts";
import { siteOf } from "./standing.ts";

/** Servers of one namespace and state that share a label. Its shelves are sorted by site, and none is empty. */
interface Pool {
  size: number;
  shelves: Shelf[];
}

interface Shelved extends Offer {
  shelves: Shelf[];
}

/** No state or label holds a space. A request's namespace may, so it is quoted. */
const scopeName = (namespace: string, state: string): string => state + JSON.stringify(namespace);
const poolName = (...parts: string[]): string => parts.join(" ");

function poolsOf({ namespace, state, labels }: GameServer): string[] {
  const all = scopeName(namespace, state);
  return [all, ...Object.entries(labels).flatMap(([key, value]) => [poolName(all, key), poolName(all, key, value)])];
}

const isOffered = (server: GameServer): boolean =>
  (server.state === "Ready" || server.state === "Allocated") && !isLeaving(server) && server.placement !== undefined;

const onSameShelves = (a: GameServer, b: GameServer): boolean =>
  a.state === b.state && a.labels === b.labels && a.placement === b.placement && a.pod === b.pod;

const placeOf = ({ shelves }: Pool, site: string): number => firstPlace(shelves, (shelf) => shelf.site >= site);

/** The servers that a request may ask for. All is kept sorted, so the order in which they came leaves no trace. */
export class Offers implements Index<GameServer> {
  readonly #pools = new Map<string, Pool>();
  readonly #offers = new Map<EntityKey, Shelved>();
  readonly #populations = new Map<string, number>();

  update(before: GameServer | undefined, after: GameServer | undefined): void {
    if (before && !after) this.#count(before.namespace, -1);
    if (after && !before) this.#count(after.namespace, 1);
    const offer = before && this.#offers.get(before.key);
    const offered = after && isOffered(after) ? after : undefined;
    if (offer && offered && onSameShelves(offer.server, offered)) {
      this.#revise(offer, offered);
      return;
    }
    if (offer) this.#remove(offer);
    if (offered) this.#add(offered);
  }

  #count(namespace: string, step: number): void {
    const population = this.populationOf(namespace) + step;
    if (population === 0) this.#populations.delete(namespace);
    else this.#populations.set(namespace, population);
  }

  #revise(offer: Shelved, server: GameServer): void {
    const moves = offer.server.counters !== server.counters || offer.server.lists !== server.lists;
    if (moves) for (const shelf of offer.shelves) shelf.remove(offer);
    offer.server = server;
    if (moves) for (const shelf of offer.shelves) shelf.add(offer);
  }

  #add(server: GameServer): void {
    const offer: Shelved = { server, shelves: [] };
    const site = siteOf(server);
    this.#offers.set(server.key, offer);
    for (const name of poolsOf(server)) {
      const pool = this.#pools.get(name) ?? { size: 0, shelves: [] };
      this.#pools.set(name, pool);
      pool.size += 1;
      const place = placeOf(pool, site);
      let shelf = pool.shelves[place];
      if (shelf?.site !== site) {
        shelf = new Shelf(site, server.placement?.nodeName ?? "");
        pool.shelves.splice(place, 0, shelf);
      }
      shelf.add(offer);
      offer.shelves.push(shelf);
    }
  }

  #remove(offer: Shelved): void {
    this.#offers.delete(offer.server.key);
    for (const [index, name] of poolsOf(offer.server).entries()) {
      const [pool, shelf] = [this.#pools.get(name) as Pool, offer.shelves[index] as Shelf];
      shelf.remove(offer);
      if (shelf.size === 0) pool.shelves.splice(placeOf(pool, shelf.site), 1);
      if (--pool.size === 0) this.#pools.delete(name);
    }
  }

  /** All the servers of a namespace, offered or not. */
  populationOf(namespace: string): number {
    return this.#populations.get(namespace) ?? 0;
  }

  countIn(namespace: string, state: string): number {
    return this.#pools.get(scopeName(namespace, state))?.size ?? 0;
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
