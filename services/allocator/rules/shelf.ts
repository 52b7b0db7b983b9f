import type { GameServer } from "../../../shared/domain/entities.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import { BY_NAME, type Order } from "./measures.ts";

/** Shared by all the shelves that a server is on, so that most changes to it touch none of them. */
export interface Offer {
  /** The server's, so that a search by name touches no server. */
  key: EntityKey;
  server: GameServer;
}

/** Requests choose the orders, so only the latest are kept up. A dropped one is sorted again when it is next needed. */
const MAX_ORDERS = 12;

/** The first place at which `reached` holds, given that it holds from there on. */
export function firstPlace<T>(items: readonly T[], reached: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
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

  sorted(order: Order): readonly Offer[] {
    if (order.id === BY_NAME.id || this.size === 1) return this.#byName.offers;
    this.#others ??= new Map();
    let row = this.#others.get(order.id);
    if (!row) {
      if (this.#others.size === MAX_ORDERS) this.#others.delete(this.#others.keys().next().value as string);
      row = { order, offers: [...this.#byName.offers].sort((a, b) => order.compare(a.server, b.server)) };
      this.#others.set(order.id, row);
    }
    return row.offers;
  }
}
