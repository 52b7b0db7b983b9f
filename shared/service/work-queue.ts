import type { Logger } from "pino";
import type { EntityKey } from "../domain/keys.ts";
import type { WakeAtMs } from "../domain/rule.ts";
import type { Clock } from "../support/clock.ts";
import { messageOf, UserError } from "../support/errors.ts";

export interface WorkQueueOptions {
  clock: Clock;
  logger: Logger;
  concurrency: number;
  /** Brings one subject in step, and says when to look again. If it rejects, it is retried with back-off. */
  work(key: EntityKey): WakeAtMs | Promise<WakeAtMs>;
}

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 15_000;

/** Runs `work` for each key that was marked, never twice at once for one key. Marks that pile up count as one. */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #marked = new Set<EntityKey>();
  readonly #active = new Map<EntityKey, Promise<void>>();
  readonly #timers = new Map<EntityKey, () => void>();
  readonly #failures = new Map<EntityKey, number>();
  #cancelDrain: (() => void) | undefined;
  #stopped = false;

  constructor(options: WorkQueueOptions) {
    this.#options = options;
  }

  /** Keys that are waiting or being worked on. */
  get size(): number {
    return this.#marked.size + this.#active.size;
  }

  mark(key: EntityKey): void {
    if (this.#stopped) return;
    this.#marked.add(key);
    this.#scheduleDrain();
  }

  /** Takes no more work, and resolves when what is under way has finished. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.#cancelDrain?.();
    this.#marked.clear();
    for (const cancel of this.#timers.values()) cancel();
    await Promise.all(this.#active.values());
  }

  #scheduleDrain(): void {
    this.#cancelDrain ??= this.#options.clock.after(0, () => {
      this.#cancelDrain = undefined;
      for (const key of this.#marked) {
        if (this.#active.size >= this.#options.concurrency) break;
        if (this.#active.has(key)) continue;
        this.#marked.delete(key);
        this.#active.set(
          key,
          this.#run(key).finally(() => this.#finish(key)),
        );
      }
    });
  }

  #finish(key: EntityKey): void {
    this.#active.delete(key);
    if (this.#marked.size > 0) this.#scheduleDrain();
  }

  async #run(key: EntityKey): Promise<void> {
    const { clock, logger, work } = this.#options;
    this.#timers.get(key)?.();
    this.#timers.delete(key);
    let wakeAtMs: WakeAtMs;
    try {
      wakeAtMs = await work(key);
      this.#failures.delete(key);
    } catch (error) {
      const failures = this.#failures.get(key) ?? 0;
      this.#failures.set(key, failures + 1);
      wakeAtMs = clock.now() + Math.min(FIRST_RETRY_MS * 2 ** failures, LONGEST_RETRY_MS);
      if (this.#stopped) return;
      if (error instanceof UserError) logger.warn({ key, cause: messageOf(error) }, "work failed; retrying");
      else logger.error({ key, err: error }, "work failed; retrying");
    }
    if (wakeAtMs === undefined || this.#stopped) return;
    this.#timers.set(
      key,
      clock.after(Math.max(1, wakeAtMs - clock.now()), () => this.mark(key)),
    );
  }
}
