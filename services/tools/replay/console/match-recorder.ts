// Writes the ends of matches into their servers' histories. Most servers have one, so each must be small.
import type { MatchEnding, ServerHistory } from "../../../../shared/console/history.ts";
import type { MatchEnded } from "../../../../shared/domain/matches.ts";

export class MatchRecorder {
  readonly #endings = new Map<string, MatchEnding>();

  add(entry: ServerHistory, match: MatchEnded, timeMs: number): void {
    const { outcome, reason, causedByBuild, startedMs, revision = entry.revision } = match;
    const key = `${outcome} ${reason} ${causedByBuild} ${revision}`;
    const ending = this.#endings.get(key) ?? { outcome, reason, causedByBuild, revision };
    this.#endings.set(key, ending);
    // A push to an empty array would reserve room for many more.
    if (entry.matches) entry.matches.push([timeMs, startedMs, ending]);
    else entry.matches = [[timeMs, startedMs, ending]];
  }
}

/** Call it before a server's labels change, so that its past matches are still found by the labels that they had. */
export function keepMatchLabels({ matches = [], labels }: ServerHistory): void {
  for (let index = matches.length - 1; index >= 0; index--) {
    const match = matches[index];
    if (!match || match[3]) return;
    match[3] = labels;
  }
}

/** For a reason that Agones gave after the server's end. */
export function correctLastMatch({ matches, ending }: ServerHistory, reason: string): void {
  const match = matches?.at(-1);
  if (!match || match[0] !== ending?.timeMs || match[2].outcome !== "CutShort") return;
  const causedByBuild = reason === "NodeMigration" ? undefined : match[2].causedByBuild;
  match[2] = { ...match[2], reason, causedByBuild };
}
