import type { Logger } from "pino";
import type { EntityKey } from "../domain/keys.ts";
import type { WakeAtMs } from "../domain/rule.ts";
import { type Clock, wallOffsetOf } from "../support/clock.ts";
import { messageOf, UserError } from "../support/errors.ts";
import { queueCounters } from "../support/process-counters.ts";
import type { AttemptTracker, FailingWork } from "./failing-work.ts";

export interface WorkQueueOptions {
  /** The label of its metrics. */
  name?: string;
  clock: Clock;
  logger: Logger;
  /** Each failure is reported here, so that those that last are shown. */
  failing?: FailingWork;
  concurrency: number;
  /** Reconciles one key, and says when to look again. If it rejects, it is retried with back-off. */
  work(key: EntityKey): WakeAtMs | Promise<WakeAtMs>;
}

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 15_000;
/** A change of the wall clock by more than this is a step. */
const STEP_MS = 1_000;
/** The longest that a step can delay a deadline. */
export const STEP_CHECK_MS = 5_000;
export const STALLED_AFTER_MS = 3_000;

/** Runs `work` for each key that was marked, never twice at once for one key. Marks that pile up count as one. */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #counters: ReturnType<typeof queueCounters.of>;
  /** The keys that are waiting, each with the monotonic time at which it was marked. */
  readonly #marked = new Map<EntityKey, number>();
  readonly #active = new Map<EntityKey, { markedMs: number; running: Promise<void> }>();
  /** For each key that is to be marked later, the function that cancels its timer. */
  readonly #timers = new Map<EntityKey, () => void>();
  readonly #failures = new Map<EntityKey, { count: number; attempts: AttemptTracker | undefined }>();
  #cancelDrain: (() => void) | undefined;
  #cancelStepCheck: (() => void) | undefined;
  /** The lowest of the wall clock's offsets at which a long timer was set. */
  #lowestOffsetMs = Infinity;
  /** When work last ended, or began after a time without any. */
  #progressMs = 0;
  #stopped = false;

  constructor(options: WorkQueueOptions) {
    this.#options = options;
    this.#counters = queueCounters.of(options.name ?? "other");
  }

  /** How long ago the oldest key that is waiting, or being worked on, was marked. */
  get lagMs(): number {
    const nowMs = this.#options.clock.monotonic();
    const [oldestWaitingMs = nowMs] = this.#marked.values();
    return nowMs - Math.min(oldestWaitingMs, ...Array.from(this.#active.values(), ({ markedMs }) => markedMs));
  }

  /** Whether work is under way, and none has ended for a while. */
  get isStalled(): boolean {
    return this.#active.size > 0 && this.#options.clock.monotonic() - this.#progressMs > STALLED_AFTER_MS;
  }

  mark(key: EntityKey): void {
    if (this.#stopped) return;
    if (!this.#marked.has(key)) {
      this.#marked.set(key, this.#options.clock.monotonic());
      this.#counters.added += 1;
      this.#counters.depth += 1;
    }
    this.#scheduleDrain();
  }

  /** Takes no more work, and resolves when what is under way has finished. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.#cancelDrain?.();
    this.#cancelStepCheck?.();
    this.#counters.depth -= this.#marked.size;
    this.#marked.clear();
    for (const { attempts } of this.#failures.values()) attempts?.clear();
    for (const cancel of this.#timers.values()) cancel();
    await Promise.all(Array.from(this.#active.values(), ({ running }) => running));
  }

  #scheduleDrain(): void {
    this.#cancelDrain ??= this.#options.clock.after(0, () => {
      this.#cancelDrain = undefined;
      this.#drain();
    });
  }

  /** Starts the work for as many waiting keys as the concurrency allows. */
  #drain(): void {
    const nowMs = this.#options.clock.monotonic();
    if (this.#active.size === 0) this.#progressMs = nowMs;
    for (const [key, markedMs] of this.#marked) {
      if (this.#active.size >= this.#options.concurrency) break;
      if (this.#active.has(key)) continue;
      this.#marked.delete(key);
      this.#counters.depth -= 1;
      this.#counters.begun += 1;
      this.#counters.waitedMs += Math.max(0, nowMs - markedMs);
      const running = this.#run(key).finally(() => this.#finish(key, nowMs));
      this.#active.set(key, { markedMs, running });
    }
  }

  #finish(key: EntityKey, beganMs: number): void {
    this.#counters.ended += 1;
    this.#progressMs = this.#options.clock.monotonic();
    this.#counters.workedMs += this.#progressMs - beganMs;
    this.#active.delete(key);
    if (this.#marked.size > 0) this.#scheduleDrain();
  }

  async #run(key: EntityKey): Promise<void> {
    const { clock, work } = this.#options;
    this.#timers.get(key)?.();
    this.#timers.delete(key);
    const offsetMs = wallOffsetOf(clock);
    let wakeAtMs: WakeAtMs;
    try {
      wakeAtMs = await work(key);
    } catch (error) {
      if (!this.#stopped) this.#retry(key, error);
      return;
    }
    this.#failures.get(key)?.attempts?.clear();
    this.#failures.delete(key);
    if (wakeAtMs === undefined || this.#stopped) return;
    // If the wall clock stepped during the work, `wakeAtMs` may be from either side of the step. So work it out again.
    if (Math.abs(wallOffsetOf(clock) - offsetMs) > STEP_MS) return this.mark(key);
    const delayMs = Math.max(1, wakeAtMs - clock.now());
    this.#markAfter(key, delayMs);
    if (delayMs > STEP_CHECK_MS) this.#watchForStep(offsetMs);
  }

  #retry(key: EntityKey, error: unknown): void {
    const { logger, failing } = this.#options;
    const earlier = this.#failures.get(key);
    const count = earlier?.count ?? 0;
    const attempts = earlier?.attempts ?? failing?.attemptsAt(`work on ${key}`);
    this.#failures.set(key, { count: count + 1, attempts });
    this.#counters.retried += 1;
    attempts?.failed(error);
    if (error instanceof UserError) logger.warn({ key, cause: messageOf(error) }, "work failed; retrying");
    else logger.error({ key, err: error }, "work failed; retrying");
    this.#markAfter(key, Math.min(FIRST_RETRY_MS * 2 ** count, LONGEST_RETRY_MS));
  }

  #markAfter(key: EntityKey, delayMs: number): void {
    const cancel = this.#options.clock.after(delayMs, () => this.mark(key));
    this.#timers.set(key, cancel);
  }

  /** Timers run on the monotonic clock, so they would be late for their deadlines after a step forwards. */
  #watchForStep(offsetMs: number): void {
    const { clock } = this.#options;
    this.#lowestOffsetMs = Math.min(this.#lowestOffsetMs, offsetMs);
    this.#cancelStepCheck ??= clock.after(STEP_CHECK_MS, () => {
      const lowestOffsetMs = this.#lowestOffsetMs;
      this.#lowestOffsetMs = Infinity;
      this.#cancelStepCheck = undefined;
      const hasSteppedForwards = wallOffsetOf(clock) - lowestOffsetMs > STEP_MS;
      if (hasSteppedForwards) {
        for (const key of this.#timers.keys()) this.mark(key);
      } else if (this.#timers.size > 0) {
        this.#watchForStep(lowestOffsetMs);
      }
    });
  }
}
