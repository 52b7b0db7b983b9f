import type { StateView } from "../../shared/domain/state.ts";
import type { FoldedRecord } from "../../shared/log/fold.ts";
import { allocate } from "./rules/allocate.ts";
import { allocateOnce } from "./rules/keyed.ts";

export const CONTENTION_MS = 1_000;

const writerOf = (commitId: string): string => commitId.slice(0, commitId.lastIndexOf("."));

/** Notices allocators taking servers from under each other. A race lost to a game or a scale-down does not count. */
export class Contention {
  readonly #allocators = new Set<string>();
  #untilMs = 0;

  observe(state: StateView, record: FoldedRecord, now: number): void {
    for (const { commit, counted } of record.commits) {
      if (commit.rule !== allocate.name && commit.rule !== allocateOnce.name) continue;
      const writer = writerOf(commit.id);
      this.#allocators.add(writer);
      if (counted) continue;
      const winners = commit.changes.map((key) => writerOf(state.versionOf(key) ?? ""));
      if (winners.some((winner) => winner !== writer && this.#allocators.has(winner))) {
        this.#untilMs = now + CONTENTION_MS;
      }
    }
  }

  isRecent(now: number): boolean {
    return now < this.#untilMs;
  }
}
