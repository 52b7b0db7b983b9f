// A dev server is a game that someone runs by hand. All is read from what was applied, which no allocation can change.
import { AUTO_READY_ANNOTATION, RECYCLE_ANNOTATION } from "../agones/names.ts";
import { own } from "../support/records.ts";
import type { GameServer } from "./entities.ts";
import type { Event } from "./events.ts";

export const isDevServer = (server: GameServer): boolean => server.applied !== undefined;

function isOn(server: GameServer, annotation: string, otherwise: boolean): boolean {
  const value = own(server.applied?.annotations, annotation)?.toLowerCase();
  return value === "true" || (value !== "false" && otherwise);
}

export const readiesItself = (server: GameServer, byDefault: boolean): boolean =>
  isDevServer(server) && isOn(server, AUTO_READY_ANNOTATION, byDefault);

/**
 * The reset of a server that asks for one. It belongs in the commit that shuts the server down: in between, the game's
 * next call would be ignored, and a set would replace its member.
 */
export const recycling = (server: GameServer): Event[] =>
  isOn(server, RECYCLE_ANNOTATION, false) && server.deletionMs === undefined
    ? [{ type: "GameServerRecycled", entity: server.key }]
    : [];
