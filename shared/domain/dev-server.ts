import { AUTO_READY_ANNOTATION, RECYCLE_ANNOTATION } from "../agones/names.ts";
import { own } from "../support/records.ts";
import type { GameServer } from "./entities.ts";
import type { Event } from "./events.ts";

/** A dev server is a game that someone runs by hand. */
export const isDevServer = (server: GameServer): boolean => server.applied !== undefined;

/** A switch is read from the metadata that was applied, which no allocation can change. */
function isSwitchedOn(server: GameServer, annotation: string, byDefault: boolean): boolean {
  const value = own(server.applied?.annotations, annotation)?.toLowerCase();
  if (value === "true") return true;
  if (value === "false") return false;
  return byDefault;
}

export const readiesItself = (server: GameServer, byDefault: boolean): boolean =>
  isDevServer(server) && isSwitchedOn(server, AUTO_READY_ANNOTATION, byDefault);

/**
 * The event that resets a dev server, if it asks to be recycled. It belongs in the commit that shuts the server down.
 * Between two commits, the game's next call would be ignored, and a set would replace the server.
 */
export function recycling(server: GameServer): Event[] {
  if (!isSwitchedOn(server, RECYCLE_ANNOTATION, false) || server.deletionMs !== undefined) return [];
  return [{ type: "GameServerRecycled", entity: server.key }];
}
