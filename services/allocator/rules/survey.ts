// For a request whose search is too long to make in one go. It reads the candidates one by one, with pauses in which
// the state moves on, and names the best few. The rule then chooses among those, on the state of that moment.
import type { GameServer } from "../../../shared/domain/entities.ts";
import { type Load, nodeLoads } from "../../../shared/domain/indexes.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { Random } from "../../../shared/support/random.ts";
import { Acceptance } from "./filters.ts";
import type { AllocationInput, ServerSelector } from "./input.ts";
import { BY_NAME, byPriorities } from "./measures.ts";
import { offers } from "./offers.ts";
import { fullestFirst, NO_LOAD } from "./order.ts";
import type { Lack } from "./room.ts";
import { firstPlace } from "./shelf.ts";
import { STANDINGS, shelfStandings } from "./standing.ts";
import { DRAW_STEPS, type Work } from "./work.ts";

/** Enough that requests which were surveyed side by side each find a server among them. */
export const SHORTLIST_LENGTH = 64;
/** The work between two pauses. */
export const STEPS_PER_SLICE = 40_000;
/** Of the surveys for one try of a request. */
export const MAX_SURVEY_STEPS = 50_000_000;

export type Surveyed = { is: "shortlist"; among: EntityKey[] } | { is: "noCapacity" | Lack | "tooMuchWork" };

interface Candidate {
  server: GameServer;
  standing: number;
  load: Load;
  /** Drawn if any match will do, and otherwise 0. */
  lot: number;
}

/** Yields where it may pause. `work` must have no limit of its own. */
export function* survey(
  state: StateView,
  input: AllocationInput,
  random: Random,
  work: Work,
): Generator<void, Surveyed> {
  const { namespace, scheduling, priorities = [] } = input;
  const acceptance = new Acceptance(input, work);
  const order = byPriorities(priorities);
  const drawsLots = scheduling === "Distributed" && priorities.length === 0;
  const drawLot = (): number => {
    if (!drawsLots) return 0;
    work.spend(DRAW_STEPS);
    return random.below(2 ** 30);
  };
  const compare = (a: Candidate, b: Candidate): number => {
    work.spend(order.steps);
    return (
      a.standing - b.standing || fullestFirst(a.load, b.load) || a.lot - b.lot || order.compare(a.server, b.server)
    );
  };
  let pauseAt = work.spent + STEPS_PER_SLICE;

  function* bestFor(selector: ServerSelector): Generator<void, Candidate[]> {
    const { accepts } = acceptance.of(selector);
    const best: Candidate[] = [];
    for (const shelf of [...state.index(offers).shelvesFor(namespace, selector.state, selector, work)]) {
      // It may have been emptied during a pause.
      const known = shelf.size === 0 ? "never" : state.index(shelfStandings).of(state, shelf);
      if (known === "never") continue;
      const standing = STANDINGS.indexOf(known);
      const load = scheduling === "Packed" ? { ...state.index(nodeLoads).of(shelf.nodeName) } : NO_LOAD;
      for (const { server } of [...shelf.sorted(BY_NAME, work)]) {
        if (work.spent >= pauseAt) {
          if (work.spent > MAX_SURVEY_STEPS) return [];
          yield;
          pauseAt = work.spent + STEPS_PER_SLICE;
        }
        // Once the list is full, most servers are ruled out more cheaply by their rank.
        const last = best[SHORTLIST_LENGTH - 1];
        if (!last && !accepts(server)) continue;
        const candidate = { server, standing, load, lot: drawLot() };
        if (last && (compare(candidate, last) > 0 || !accepts(server))) continue;
        const place = firstPlace(best, (other) => compare(other, candidate) > 0);
        best.splice(place, 0, candidate);
        best.splice(SHORTLIST_LENGTH);
      }
    }
    return best;
  }

  for (const selector of input.selectors) {
    const best = yield* bestFor(selector);
    if (best.length > 0) return { is: "shortlist", among: best.map(({ server }) => server.key) };
    if (work.spent > MAX_SURVEY_STEPS) return { is: "tooMuchWork" };
    if (work.spent >= pauseAt) {
      yield;
      pauseAt = work.spent + STEPS_PER_SLICE;
    }
  }
  return { is: acceptance.lack ?? "noCapacity" };
}
