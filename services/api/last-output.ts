// What the log still knows of a game whose pod is gone.
import type { GameServer } from "../../shared/domain/entities.ts";
import { OUTPUT_MARK } from "../../shared/domain/game-output.ts";
import { asServer } from "../../shared/domain/game-server.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import { foldHistory } from "../../shared/log/history.ts";
import type { Head } from "../../shared/log/log.ts";
import type { ServiceContext } from "../../shared/service/service.ts";

/** Without a bound, every mistyped name would fold the whole log. */
const SEARCHED_MS = 3_600_000;

/** The server as it is, or as it last was. It is found if its tombstone is left, or if it went in the last hour. */
export async function lastKnownServer(
  { reader, snapshots }: ServiceContext,
  head: Head,
  key: EntityKey,
  signal: AbortSignal,
): Promise<GameServer | undefined> {
  let server = reader.state.server(key);
  if (server) return server;
  const deletedAt = reader.state.versions.get(key)?.position;
  const bound = deletedAt === undefined ? { timeMs: head.nowMs - SEARCHED_MS } : { position: deletedAt - 1 };
  const base = await snapshots.baseFor(head, bound);
  for await (const { commits } of foldHistory(reader.log, base, deletedAt ?? head.position, signal)) {
    for (const { event, before } of commits.flatMap(({ changes }) => changes)) {
      if (event.type === "GameServerDeleted" && event.entity === key) server = asServer(before);
    }
  }
  return server;
}

/** The end of the game's output, which its runtime logged as one line when it crashed. */
export function lastOutputOf({ pod }: GameServer): string | undefined {
  const message = pod?.exit?.message ?? "";
  const markAt = message.indexOf(OUTPUT_MARK);
  return markAt < 0 ? undefined : message.slice(markAt + OUTPUT_MARK.length);
}
