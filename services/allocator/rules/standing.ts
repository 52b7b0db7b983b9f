// Whether a server that matches a selector is fit to be handed out. Every such judgement belongs here.
import type { GameServer, Node } from "../../../shared/domain/entities.ts";
import { podHasEnded } from "../../../shared/domain/game-server.ts";
import { type EntityKey, nodeKey } from "../../../shared/domain/keys.ts";
import { addressStatusOf } from "../../../shared/domain/migration.ts";
import type { Index, IndexDefinition, StateView } from "../../../shared/domain/state.ts";
import type { Shelf } from "./shelf.ts";

/** Best first. Within one selector, a standing is tried only if no better one has a match. */
export const STANDINGS = ["listed", "cordoned", "missing"] as const;
export type Standing = (typeof STANDINGS)[number];

/** Read from the node itself, so it holds even before a suspicion is logged, and while the migration service is away. */
export function standingOf(state: StateView, server: GameServer): Standing | "never" {
  if (podHasEnded(server)) return "never";
  const node = server.pod?.nodeName === undefined ? undefined : state.nodeNamed(server.pod.nodeName);
  const standing = addressStatusOf(server, node);
  if (standing === "changed" || standing === "moved") return "never";
  // A new match would hold up the drain. One that is running does so already, and may as well fill.
  return standing === "listed" && node?.unschedulable && server.state === "Ready" ? "cordoned" : standing;
}

/** Every request asks this of every shelf, and the answer holds until a node changes. */
class ShelfStandings implements Index<Node> {
  #known = new WeakMap<Shelf, Standing | "never">();

  update(): void {
    this.#known = new WeakMap();
  }

  of(state: StateView, shelf: Shelf): Standing | "never" {
    let standing = this.#known.get(shelf);
    if (!standing) {
      standing = standingOf(state, shelf.sample);
      this.#known.set(shelf, standing);
    }
    return standing;
  }
}

export const shelfStandings: IndexDefinition<"node", ShelfStandings> = {
  kind: "node",
  create: () => new ShelfStandings(),
};

/** All that `standingOf` reads of a server but its state. Servers that share it are judged together. */
export function siteOf(server: GameServer): string {
  const { nodeName, nodeUid, advertised, addresses = [] } = server.placement ?? {};
  const known = [advertised, ...addresses].map((seen) => [seen?.type, seen?.address]);
  return JSON.stringify([nodeName, nodeUid, server.pod?.nodeName, podHasEnded(server), known]);
}

/** What `standingOf` reads besides the server. */
export const standingDependsOn = ({ pod }: GameServer): EntityKey[] =>
  pod?.nodeName === undefined ? [] : [nodeKey(pod.nodeName)];
