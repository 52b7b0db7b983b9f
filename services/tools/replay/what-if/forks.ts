import type { GameServer } from "../../../../shared/domain/entities.ts";
import type { Event } from "../../../../shared/domain/events.ts";
import { holdsMatch } from "../../../../shared/domain/game-server.ts";
import { type Difference, differenceOf, type Fork, lifeAfter } from "./fates.ts";

/** An event about a server that existed before it. */
export interface Step {
  event: Event;
  before: GameServer;
  after: GameServer | undefined;
  timeMs: number;
}

/** The servers on which the two policies have parted, by UID, since a name can be used again. */
export class Forks {
  readonly #forks = new Map<string, Fork>();
  readonly #assumedReads = new Map<string, number>();
  /** By their set's UID, servers that only the recorded policy has ended and that are not yet replaced. */
  readonly #unreplaced = new Map<string, Fork[]>();
  readonly #replaces = new Map<string, Fork>();
  #reported: Set<string> | undefined;

  /** Of the forks that are yet to come, only those of these servers will be reported. */
  limitTo(servers: GameServer[]): void {
    this.#reported = new Set([...this.#forks.keys(), ...servers.map(({ uid }) => uid)]);
  }

  has(server: GameServer): boolean {
    return this.#forks.has(server.uid);
  }

  assumeRead({ uid }: GameServer): void {
    this.#assumedReads.set(uid, (this.#assumedReads.get(uid) ?? 0) + 1);
  }

  created({ uid, owner }: GameServer): void {
    const replaced = owner && this.#unreplaced.get(owner.uid)?.pop();
    if (replaced) this.#replaces.set(uid, replaced);
  }

  /** `twin` is the same server under the replayed policy. */
  recorded({ event, before, after, timeMs }: Step, twin: GameServer | undefined): void {
    const fork = this.#forks.get(before.uid);
    const life = lifeAfter(fork?.recorded ?? { server: before }, event, after, timeMs);
    if (!fork) {
      if (life.ending?.byMigration && twin) this.#keep({ recorded: life, replayed: { server: twin } });
      else if (!after) this.#forget(before.uid);
      return;
    }
    if (fork.recorded.ending) return;
    fork.recorded = life;
    const had = holdsMatch(before);
    const has = after !== undefined && holdsMatch(after);
    if (has && !had) fork.matchBegan = true;
    if (had && !has && (!life.ending || event.type === "ShutdownRequested")) fork.matchFinished = true;
  }

  /** `twin` is the same server in the recording. */
  replayed({ event, before, after, timeMs }: Step, twin: GameServer | undefined): void {
    const fork = this.#forks.get(before.uid);
    const life = lifeAfter(fork?.replayed ?? { server: before }, event, after, timeMs);
    if (fork) {
      fork.replayed = life;
      if (event.type === "MigrationCleared" && event.reason === "NodeDeleted") fork.undecidable = true;
    } else if (life.ending && twin) {
      this.#forks.set(before.uid, { recorded: { server: twin }, replayed: life });
    }
  }

  #keep(fork: Fork): void {
    const { uid, owner } = fork.recorded.server;
    this.#forks.set(uid, fork);
    if (!owner) return;
    const waiting = this.#unreplaced.get(owner.uid) ?? [];
    waiting.push(fork);
    this.#unreplaced.set(owner.uid, waiting);
  }

  #forget(uid: string): void {
    this.#assumedReads.delete(uid);
    this.#replaces.delete(uid);
  }

  /** Forgets a recorded verdict that was none. False if there is no such fork. */
  withdraw(uid: string): boolean {
    return this.#forks.get(uid)?.recorded.ending?.byMigration === true && this.#forks.delete(uid);
  }

  differences(isUnproven: (uid: string) => boolean): Difference[] {
    return [...this.#forks].flatMap(([uid, found]) => {
      if (this.#reported?.has(uid) === false) return [];
      const fork: Fork = isUnproven(uid)
        ? { ...found, replayed: { server: found.replayed.server }, undecidable: true }
        : found;
      const difference = differenceOf(fork, this.#assumedReads.get(uid) ?? 0);
      const replaced = this.#replaces.get(uid);
      // The replacement of a server that is kept would never have been made. A match on it was real, though.
      const isNeedless = replaced !== undefined && !replaced.replayed.ending;
      return difference && (difference.match || !isNeedless) ? [difference] : [];
    });
  }
}
