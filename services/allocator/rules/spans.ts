// Finds, by halving, the part of a shelf that can hold a match.

import type { Priority } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { type Bound, byMeasure, byPriorities, type Order, sideOf } from "./measures.ts";
import { firstPlace, halvings, type Offer, type Shelf } from "./shelf.ts";
import { GAUGE_STEPS, type Work } from "./work.ts";

/** Neighbours in one order of a shelf. */
export interface Span {
  offers: readonly Offer[];
  from: number;
  size: number;
  /** It is sorted by the request's priorities, then by name. */
  inOrder: boolean;
  /** What the rest of the shelf fails. */
  bound?: Bound;
}

/** Each needs an order of its own on every shelf. Further bounds are checked server by server. */
const INDEXED_BOUNDS = 4;

export const serverAt = ({ offers, from }: Span, place: number): GameServer => (offers[from + place] as Offer).server;

export const serversOf = ({ offers, from, size }: Span): GameServer[] =>
  offers.slice(from, from + size).map(({ server }) => server);

/** Makes the function that gives a shelf's span, which holds all its servers that are within every bound. */
export function narrowing(bounds: Bound[], work: Work, priorities: readonly Priority[] = []): (shelf: Shelf) => Span {
  const wanted = byPriorities(priorities);
  const first = priorities[0];
  work.spend(wanted.steps + bounds.length);
  const ways = bounds.slice(0, INDEXED_BOUNDS).map((bound): [Bound, Order, Priority["order"]] => {
    const leads = bound.of === "room" && bound.type === first?.type && bound.key === first.key;
    return leads ? [bound, wanted, first.order] : [bound, byMeasure(bound), "Ascending"];
  });
  // A span that is out of order must be read to its end, so it has to be much shorter to be worth it.
  const cost = ({ size, inOrder }: Span): number => (inOrder ? size : size * 2);
  return (shelf) => {
    let best: Span = { offers: shelf.sorted(wanted, work), from: 0, size: shelf.size, inOrder: true };
    for (const [bound, order, direction] of ways) {
      const offers = shelf.sorted(order, work);
      work.spend(GAUGE_STEPS * halvings(shelf.size));
      const from = firstPlace(offers, ({ server }) => sideOf(server, bound, direction) >= 0);
      const to = firstPlace(offers, ({ server }) => sideOf(server, bound, direction) > 0);
      const span = { offers, from, size: to - from, inOrder: order === wanted, bound };
      if (cost(span) < cost(best)) best = span;
      if (best.size === 0) break;
    }
    return best;
  };
}
