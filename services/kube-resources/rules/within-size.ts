// An object fits in etcd, but it may be behind its server, so what is written on it can add up to more.

import { sizeRefusal } from "../../../shared/agones/server-size.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { EventOf } from "../../../shared/domain/events.ts";
import { evolveServer } from "../../../shared/domain/evolve/server.ts";
import type { Edit } from "./edits.ts";

const RESIZING = ["MetadataChanged", "CounterChanged", "ListChanged", "PlayersChanged"] as const;

const resizes = (edit: Edit): edit is EventOf<(typeof RESIZING)[number]> =>
  typeof edit !== "string" && RESIZING.some((type) => type === edit.type);

const edited = (server: GameServer, edit: Edit): GameServer =>
  resizes(edit) ? evolveServer(server, edit, { position: 0, timeMs: 0 }) : server;

/** If the edits together take the server over the limit of its size, each that does not fit gives way to the cause. */
export function withinSize(server: GameServer, edits: Edit[]): Edit[] {
  if (!sizeRefusal(server, edits.reduce(edited, server))) return edits;
  let current = server;
  return edits.map((edit) => {
    const next = edited(current, edit);
    const refusal = sizeRefusal(current, next);
    if (!refusal) current = next;
    return refusal ?? edit;
  });
}
