// Whether a server that matches a selector is fit to be handed out. Every such judgement belongs here.
import type { GameServer } from "../../../shared/domain/entities.ts";
import { podHasEnded } from "../../../shared/domain/game-server.ts";
import { type EntityKey, nodeKey } from "../../../shared/domain/keys.ts";
import { addressStanding } from "../../../shared/domain/migration.ts";
import type { StateView } from "../../../shared/domain/state.ts";

/** Best first. Within one selector, a standing is tried only if no better one has a match. */
export const STANDINGS = ["listed", "missing"] as const;
export type Standing = (typeof STANDINGS)[number];

/** Read from the node itself, so it holds even before a suspicion is logged, and while the migration service is away. */
export function standingOf(state: StateView, server: GameServer): Standing | "never" {
  if (podHasEnded(server)) return "never";
  const standing = addressStanding(
    server,
    server.pod?.nodeName === undefined ? undefined : state.nodeNamed(server.pod.nodeName),
  );
  return standing === "changed" || standing === "moved" ? "never" : standing;
}

/** What `standingOf` reads besides the server. */
export const standingDependsOn = ({ pod }: GameServer): EntityKey[] =>
  pod?.nodeName === undefined ? [] : [nodeKey(pod.nodeName)];
