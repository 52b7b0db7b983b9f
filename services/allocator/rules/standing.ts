// Whether a server that matches a selector is fit to be handed out. Every such judgement belongs here.
import type { GameServer } from "../../../shared/domain/entities.ts";
import { podHasEnded } from "../../../shared/domain/game-server.ts";
import type { StateView } from "../../../shared/domain/state.ts";

/** Best first. Within one selector, a standing is tried only if no better one has a match. */
export const STANDINGS = ["sound"] as const;
export type Standing = (typeof STANDINGS)[number];

/** Whatever this reads besides the server must also go in the decision's `dependsOn`. */
export function standingOf(_state: StateView, server: GameServer): Standing | "never" {
  return podHasEnded(server) ? "never" : "sound";
}
