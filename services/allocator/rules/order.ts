// Which of the acceptable servers is taken.

import type { Priority } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { Load } from "../../../shared/domain/indexes.ts";
import { compareByPriorities, freeCapacity } from "../../../shared/domain/priorities.ts";
import type { Random } from "../../../shared/support/random.ts";
import { type Bound, byPriorities } from "./measures.ts";
import { halvings, type Shelf } from "./shelf.ts";
import { narrowing, type Span, serverAt, serversOf } from "./spans.ts";
import { DRAW_STEPS, type Work } from "./work.ts";

export interface Search {
  shelves: Shelf[];
  /** Every acceptable server is within these. */
  bounds: Bound[];
  accepts(server: GameServer): boolean;
  priorities: Priority[];
  /** The same for every node if load plays no part. */
  loadOf(nodeName: string): Load;
  random: Random;
  work: Work;
}

/** After this many draws that miss, matches are rare, and listing them is quicker. */
const DRAWS = 16;

export const NO_LOAD: Load = { ready: 0, allocated: 0 };

export const fullestFirst = (a: Load, b: Load): number => b.allocated - a.allocated || b.ready - a.ready;

/** Most searches end within this many tiers, which are found without sorting the rest. */
const TIERS_BEFORE_SORTING = 4;

/** The shelves of equally loaded nodes, the fullest first. */
function* tiersByLoad({ shelves, loadOf, work }: Search): Generator<Shelf[]> {
  work.spend(shelves.length);
  let rest = shelves.map((shelf) => ({ shelf, load: loadOf(shelf.nodeName) }));
  for (let tier = 0; tier < TIERS_BEFORE_SORTING && rest.length > 0; tier++) {
    const { load: fullest } = rest.reduce((best, next) => (fullestFirst(next.load, best.load) < 0 ? next : best));
    yield rest.filter(({ load }) => fullestFirst(load, fullest) === 0).map(({ shelf }) => shelf);
    rest = rest.filter(({ load }) => fullestFirst(load, fullest) !== 0);
  }
  work.spend(rest.length * halvings(rest.length));
  rest.sort((a, b) => fullestFirst(a.load, b.load));
  let tier: Shelf[] = [];
  for (const [index, { shelf, load }] of rest.entries()) {
    const next = rest[index + 1];
    tier.push(shelf);
    if (next && fullestFirst(next.load, load) === 0) continue;
    yield tier;
    tier = [];
  }
}

/** Agones's order: the node with most Allocated servers, then with most Ready ones, then priorities, then name. */
export function firstInOrder(search: Search): GameServer | undefined {
  const { bounds, priorities, work } = search;
  const spanOf = narrowing(bounds, work, priorities);
  const { compare, steps } = byPriorities(priorities);
  let best: GameServer | undefined;
  for (const tier of tiersByLoad(search)) {
    for (const span of tier.map(spanOf)) {
      for (let place = 0; place < span.size; place++) {
        const server = serverAt(span, place);
        if (best) work.spend(steps);
        if (best && compare(server, best) > 0) {
          if (span.inOrder) break;
        } else if (search.accepts(server)) best = server;
      }
    }
    if (best) break;
  }
  return best;
}

function serverAmong(spans: Span[], place: number): GameServer | undefined {
  let rest = place;
  for (const span of spans) {
    if (rest < span.size) return serverAt(span, rest);
    rest -= span.size;
  }
  return undefined;
}

function drawFrom(spans: Span[], { accepts, random, work }: Search): GameServer | undefined {
  work.spend(spans.length);
  const size = spans.reduce((sum, span) => sum + span.size, 0);
  for (let draw = 0; draw < Math.min(DRAWS, size); draw++) {
    work.spend(DRAW_STEPS);
    const server = serverAmong(spans, random.below(size));
    if (server && accepts(server)) return server;
  }
  const matches = spans.flatMap((span) => serversOf(span).filter(accepts));
  return matches.length === 0 ? undefined : matches[random.below(matches.length)];
}

/** Each acceptable server is as likely as any other. */
export const anyAtRandom = (search: Search): GameServer | undefined =>
  drawFrom(search.shelves.map(narrowing(search.bounds, search.work)), search);

/** The search for the servers that the priorities do not tell from `model`. */
function forEquals(search: Search, model: GameServer): Search {
  const { priorities, bounds, accepts, work } = search;
  const { steps } = byPriorities(priorities);
  const same = priorities.slice(0, 1).flatMap(({ type, key }): Bound[] => {
    const room = freeCapacity(model, { type, key });
    return room === undefined ? [] : [{ type, key, of: "room", min: room, max: room }];
  });
  return {
    ...search,
    bounds: [...same, ...bounds],
    accepts(server) {
      work.spend(steps);
      return compareByPriorities(server, model, priorities) === 0 && accepts(server);
    },
  };
}

/** Nearly in order: any equal of the first choice, on the fullest nodes that have `spread` candidates between them. */
export function anyNearFirst(wide: Search, spread: number): GameServer | undefined {
  const first = firstInOrder(wide);
  if (!first) return undefined;
  const search = forEquals(wide, first);
  const spanOf = narrowing(search.bounds, search.work, search.priorities);
  let spans: Span[] = [];
  let size = 0;
  for (const tier of tiersByLoad(search)) {
    for (const shelf of tier) {
      const span = spanOf(shelf);
      spans.push(span);
      size += span.size;
      if (size < spread) continue;
      const server = drawFrom(spans, search);
      if (server) return server;
      [spans, size] = [[], 0];
    }
  }
  return drawFrom(spans, search);
}
