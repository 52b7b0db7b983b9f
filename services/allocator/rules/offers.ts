import type { LabelSelector } from "../../../shared/agones/selectors.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { isLeaving } from "../../../shared/domain/game-server.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { Index, IndexDefinition, StateView } from "../../../shared/domain/state.ts";
import { firstPlace, type Offer, Shelf } from "./shelf.ts";
import { siteOf } from "./standing.ts";
import type { Work } from "./work.ts";

type Offered = "Ready" | "Allocated";

/** Servers in one state. Its shelves are sorted by site, and none is empty. */
class Rack {
  size = 0;
  readonly shelves: Shelf[] = [];

  add(offer: Shelved): Shelf {
    const place = this.#placeOf(offer.site);
    let shelf = this.shelves[place];
    if (shelf?.site !== offer.site) {
      shelf = new Shelf(offer.site, offer.server.placement?.nodeName ?? "");
      this.shelves.splice(place, 0, shelf);
    }
    shelf.add(offer);
    this.size += 1;
    return shelf;
  }

  remove(offer: Offer, shelf: Shelf): void {
    shelf.remove(offer);
    if (shelf.size === 0) this.shelves.splice(this.#placeOf(shelf.site), 1);
    this.size -= 1;
  }

  #placeOf(site: string): number {
    return firstPlace(this.shelves, (shelf) => shelf.site >= site);
  }
}

/** Servers of one namespace that share a label. */
type Pool = Record<Offered, Rack> & { name: string };

interface Shelved extends Offer {
  site: string;
  pools: Pool[];
  /** One in each pool. */
  shelves: Shelf[];
}

/** Bounds what a request has to shelve before it can be answered. */
const MAX_UNSHELVED = 256;
/** For one selector. An expression that would go beyond it is left to be checked server by server. */
const MAX_VALUES_LOOKED_UP = 5_000;
const STEPS_PER_POOL = 6;
const STEPS_TO_SHELVE_LABEL = 30;

const NO_RACK = new Rack();
const sizeOf = (racks: Rack[]): number => racks.reduce((sum, { size }) => sum + size, 0);

/** No label holds a space. A request's namespace may, so it is quoted. */
const scopeName = (namespace: string): string => JSON.stringify(namespace);
const poolName = (...parts: string[]): string => parts.join(" ");

function poolNames({ namespace, labels }: GameServer): string[] {
  const all = scopeName(namespace);
  return [all, ...Object.entries(labels).flatMap(([key, value]) => [poolName(all, key), poolName(all, key, value)])];
}

const isOffered = (server: GameServer): boolean =>
  (server.state === "Ready" || server.state === "Allocated") && !isLeaving(server) && server.placement !== undefined;

const onSameSite = (a: GameServer, b: GameServer): boolean => a.placement === b.placement && a.pod === b.pod;

/** The servers that a request may ask for. All is kept sorted, so the order in which they came leaves no trace. */
export class Offers implements Index<GameServer> {
  readonly #pools = new Map<string, Pool>();
  readonly #offers = new Map<EntityKey, Shelved>();
  readonly #populations = new Map<string, number>();
  /** A writer assumes an allocation, takes it back and reads it from the log. Shelved late, that is one move. */
  readonly #unshelved = new Map<EntityKey, GameServer | undefined>();

  update(before: GameServer | undefined, after: GameServer | undefined): void {
    if (before && !after) this.#count(before.namespace, -1);
    if (after && !before) this.#count(after.namespace, 1);
    this.#unshelved.set(((after ?? before) as GameServer).key, after && isOffered(after) ? after : undefined);
    if (this.#unshelved.size > MAX_UNSHELVED) this.#shelveAll();
  }

  #count(namespace: string, step: number): void {
    const population = this.populationOf(namespace) + step;
    if (population === 0) this.#populations.delete(namespace);
    else this.#populations.set(namespace, population);
  }

  #shelveAll(): void {
    if (this.#unshelved.size === 0) return;
    for (const [key, server] of this.#unshelved) this.#shelve(this.#offers.get(key), server);
    this.#unshelved.clear();
  }

  #shelve(offer: Shelved | undefined, server: GameServer | undefined): void {
    if (offer && server && offer.server.labels === server.labels && onSameSite(offer.server, server)) {
      const { state, counters, lists } = offer.server;
      const moves = state !== server.state || counters !== server.counters || lists !== server.lists;
      if (moves) this.#takeDown(offer);
      offer.server = server;
      if (moves) this.#putUp(offer);
      return;
    }
    if (offer) this.#remove(offer);
    if (server) this.#add(server);
  }

  #putUp(offer: Shelved): void {
    offer.shelves = offer.pools.map((pool) => pool[offer.server.state as Offered].add(offer));
  }

  #takeDown(offer: Shelved): void {
    const state = offer.server.state as Offered;
    for (const [index, pool] of offer.pools.entries()) pool[state].remove(offer, offer.shelves[index] as Shelf);
  }

  #add(server: GameServer): void {
    const pools = poolNames(server).map((name) => {
      const pool = this.#pools.get(name) ?? { name, Ready: new Rack(), Allocated: new Rack() };
      this.#pools.set(name, pool);
      return pool;
    });
    const offer: Shelved = { key: server.key, server, site: siteOf(server), pools, shelves: [] };
    this.#offers.set(server.key, offer);
    this.#putUp(offer);
    // The shelf's copy of that long text, so that each server need not keep its own.
    offer.site = (offer.shelves[0] as Shelf).site;
  }

  #remove(offer: Shelved): void {
    this.#offers.delete(offer.key);
    this.#takeDown(offer);
    for (const { name, Ready, Allocated } of offer.pools)
      if (Ready.size + Allocated.size === 0) this.#pools.delete(name);
  }

  /** All the servers of a namespace, offered or not. */
  populationOf(namespace: string): number {
    return this.#populations.get(namespace) ?? 0;
  }

  countIn(namespace: string, state: Offered): number {
    this.#shelveAll();
    return this.#pools.get(scopeName(namespace))?.[state].size ?? 0;
  }

  /** Shelves that hold every match once, and as few other servers as any one part of the selector allows. */
  shelvesFor(namespace: string, state: Offered, selector: LabelSelector, work: Work): readonly Shelf[] {
    this.#shelveAll();
    if (this.populationOf(namespace) === 0) return [];
    const all = scopeName(namespace);
    const racksOf = (names: string[]): Rack[] => {
      work.spend(STEPS_PER_POOL * names.length);
      return names.map((name) => this.#pools.get(name)?.[state] ?? NO_RACK);
    };
    let narrowest = racksOf([all]);
    const everything = sizeOf(narrowest);
    let least = everything;
    const consider = (racks: Rack[]) => {
      if (sizeOf(racks) >= least) return;
      narrowest = racks;
      least = sizeOf(racks);
    };
    for (const [key, value] of Object.entries(selector.matchLabels)) consider(racksOf([poolName(all, key, value)]));
    let valuesLeft = MAX_VALUES_LOOKED_UP;
    for (const { key, operator, values } of selector.matchExpressions) {
      if (least === 0) break;
      if (values.length > valuesLeft) continue;
      valuesLeft -= values.length;
      const takesValues = operator === "In" || operator === "NotIn";
      const names = takesValues ? [...new Set(values)].map((value) => poolName(all, key, value)) : [poolName(all, key)];
      const racks = racksOf(names);
      if (operator === "In" || operator === "Exists") consider(racks);
      else if (sizeOf(racks) === everything) return [];
    }
    const lists = narrowest.map(({ shelves }) => shelves);
    work.spend(lists.reduce((sum, { length }) => sum + length, 0));
    return lists.length === 1 ? (lists[0] as Shelf[]) : lists.flat();
  }
}

export const offers: IndexDefinition<"gs", Offers> = { kind: "gs", create: () => new Offers() };

/** An index of these servers alone. */
export function offersAmong(state: StateView, keys: readonly EntityKey[], work: Work): Offers {
  const index = new Offers();
  for (const key of new Set(keys)) {
    const server = state.server(key);
    if (!server) continue;
    work.spend(STEPS_TO_SHELVE_LABEL * (1 + Object.keys(server.labels).length));
    index.update(undefined, server);
  }
  return index;
}
