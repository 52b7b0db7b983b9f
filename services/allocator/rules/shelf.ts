import type { GameServer } from "../../../shared/domain/entities.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import { BY_NAME, type Order } from "./measures.ts";
import { GAUGE_STEPS, type Work } from "./work.ts";

/** Shared by all the shelves that a server is on, so that most changes to it touch none of them. */
export interface Offer {
  /** The server's, so that a search by name touches no server. */
  key: EntityKey;
  server: GameServer;
}

/**
 * Requests choose the orders, and every later change to a server pays for them. So only the latest are kept up, worth
 * 12 of one priority each. A dropped one is sorted again when it is next needed.
 */
const MAX_STEPS_OF_KEPT_ORDERS = 12 * (1 + GAUGE_STEPS);

/** The looks that it takes to find a place among so many. */
export const halvings = (size: number): number => 32 - Math.clz32(size);

/** The first place at which `reached` holds, given that it holds from there on. */
export function firstPlace<T>(items: readonly T[], reached: (item: T) => boolean): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (reached(items[middle] as T)) high = middle;
    else low = middle + 1;
  }
  return low;
}

interface Row {
  order: Order;
  offers: Offer[];
}

const placeIn = ({ order, offers }: Row, { key, server }: Offer): number =>
  order === BY_NAME
    ? firstPlace(offers, (other) => other.key >= key)
    : firstPlace(offers, (other) => order.compare(other.server, server) >= 0);

/** The servers of one pool that share a site, and so a node and a standing. */
export class Shelf {
  readonly site: string;
  readonly nodeName: string;
  readonly #byName: Row = { order: BY_NAME, offers: [] };
  #others: Map<string, Row> | undefined;

  constructor(site: string, nodeName: string) {
    this.site = site;
    this.nodeName = nodeName;
  }

  get size(): number {
    return this.#byName.offers.length;
  }

  /** Stands for all of them in whatever the site decides. */
  get sample(): GameServer {
    return (this.#byName.offers[0] as Offer).server;
  }

  add(offer: Offer): void {
    for (const row of this.#rows()) row.offers.splice(placeIn(row, offer), 0, offer);
  }

  remove(offer: Offer): void {
    for (const row of this.#rows()) row.offers.splice(placeIn(row, offer), 1);
  }

  #rows(): Row[] {
    return this.#others ? [this.#byName, ...this.#others.values()] : [this.#byName];
  }

  sorted(order: Order, work: Work): readonly Offer[] {
    work.spend(order.steps);
    if (order.id === BY_NAME.id || this.size === 1) return this.#byName.offers;
    const kept = this.#others?.get(order.id);
    if (kept) return kept.offers;
    work.spend(this.size * halvings(this.size) * order.steps);
    const offers = [...this.#byName.offers].sort((a, b) => order.compare(a.server, b.server));
    if (order.steps <= MAX_STEPS_OF_KEPT_ORDERS) this.#keep({ order, offers });
    return offers;
  }

  #keep(row: Row): void {
    this.#others ??= new Map();
    this.#others.set(row.order.id, row);
    let steps = 0;
    for (const { order } of [...this.#others.values()].reverse()) {
      steps += order.steps;
      if (steps > MAX_STEPS_OF_KEPT_ORDERS) this.#others.delete(order.id);
    }
  }
}
