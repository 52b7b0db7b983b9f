// Holds each side of a split fleet to its share of new matches. Left to Agones's order, a packed fleet would fill one
// node first, and that may have the servers of only one side.
import { SET_LABEL } from "../../../shared/agones/names.ts";
import type { GameServer, GameServerSet } from "../../../shared/domain/entities.ts";
import { liveSetsOf } from "../../../shared/domain/fleet-inventory.ts";
import { fleetOwning, setOwning, splitOf } from "../../../shared/domain/rollout.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { Random } from "../../../shared/support/random.ts";
import type { ServerSelector } from "./input.ts";

/** The other side of the split fleet that a Ready server belongs to. */
export interface OtherSide {
  set: GameServerSet;
  /** Whether the next match should go there. */
  isDue(random: Random): boolean;
}

const DRAW_STEPS = 10_000;

export function otherSideOf(state: StateView, server: GameServer): OtherSide | undefined {
  const ownSet = server.state === "Ready" ? setOwning(state, server) : undefined;
  const fleet = ownSet && fleetOwning(state, ownSet);
  const split = fleet && splitOf(fleet);
  if (!split) return undefined;
  const isOnCurrent = ownSet.revision === split.current.number;
  const other = isOnCurrent ? split.stable : split.current;
  const set = liveSetsOf(state, fleet).find(({ revision }) => revision === other.number);
  const { canary } = fleet.rollout ?? {};
  // The deficit keeps the share exact to a match or two. The draw keeps it from following a pattern in the requests.
  const deficit = canary && !canary.verdict && split.percent > 0 && split.percent < 100 ? canary.deficit : 0;
  const isCurrentDue = (random: Random) => (100 * random.below(DRAW_STEPS)) / DRAW_STEPS < deficit + split.percent;
  return set && { set, isDue: (random) => isCurrentDue(random) !== isOnCurrent };
}

/** The selectors that take a Ready server, each narrowed to the members of one set. */
export function selectorsWithin(set: GameServerSet, selectors: readonly ServerSelector[]): ServerSelector[] {
  return selectors
    .filter(({ state, matchLabels }) => state === "Ready" && (matchLabels[SET_LABEL] ?? set.name) === set.name)
    .map((selector) => ({ ...selector, matchLabels: { ...selector.matchLabels, [SET_LABEL]: set.name } }));
}
