// Lets the younger replicas of a service leave work to the oldest. This only saves effort: replicas that race are safe,
// but each lost race is a void commit for every service to read, or a refused write to the API server.
import { randomUUID } from "node:crypto";
import type { NatsConnection } from "nats";
import type { EntityKey } from "../domain/keys.ts";
import type { Clock } from "../support/clock.ts";

export const ASK_EVERY_MS = 1_000;
export const ANSWER_WITHIN_MS = 500;
/** How long after the older replica should have finished with a key the younger one checks it. */
export const CHECK_AFTER_MS = 1_000;

export interface StandbyOptions {
  nats: Pick<NatsConnection, "subscribe" | "request">;
  clock: Clock;
  /** Names the work. Replicas that give the same name share it. */
  name: string;
  /** How long this replica's oldest unfinished work has waited, or undefined if it cannot work now. */
  lagMs(): number | undefined;
  /** Is given each held key when its time has come. */
  release(key: EntityKey): void;
}

/**
 * Holds keys back while an older replica answers. No key is dropped: each is released once that replica has had its
 * turn, when there is normally nothing left to do, or as soon as it falls silent. Without work, nothing is asked.
 */
export class Standby {
  readonly #options: StandbyOptions;
  readonly #subject: string;
  /** Sorts by the time of the start. Clocks that disagree only change who is taken for the older. */
  readonly #rank: string;
  readonly #unsubscribe: () => void;
  /** With the monotonic time of each key's last change, the earliest first. */
  readonly #held = new Map<EntityKey, number>();
  #isStandingBy = false;
  #isAsking = false;
  #isStopped = false;
  #cancelTimer: (() => void) | undefined;

  constructor(options: StandbyOptions) {
    this.#options = options;
    this.#subject = `matchyard-relay.lag.${options.name}`;
    this.#rank = `${new Date(options.clock.now()).toISOString()} ${randomUUID()}`;
    const subscription = options.nats.subscribe(this.#subject, {
      callback: (error, request) => {
        const lagMs = !error && this.#rank < request.string() ? options.lagMs() : undefined;
        // Of three replicas, the youngest must hear from the one that works.
        if (lagMs !== undefined && !this.#isStandingBy) request.respond(String(lagMs));
      },
    });
    this.#unsubscribe = () => subscription.unsubscribe();
  }

  /** Whether an older replica answered the last time that one was asked for. */
  get isStandingBy(): boolean {
    return this.#isStandingBy;
  }

  /** Returns true if the key is held, to be released later. */
  holds(key: EntityKey): boolean {
    if (!this.#isAsking) void this.#ask();
    if (!this.#isStandingBy) return false;
    this.#held.delete(key);
    this.#held.set(key, this.#options.clock.monotonic());
    return true;
  }

  stop(): void {
    this.#isStopped = true;
    this.#cancelTimer?.();
    this.#unsubscribe();
  }

  async #ask(): Promise<void> {
    const { nats, clock } = this.#options;
    this.#isAsking = true;
    const askedMs = clock.monotonic();
    const answer = await nats.request(this.#subject, this.#rank, { timeout: ANSWER_WITHIN_MS }).catch(() => undefined);
    if (this.#isStopped) return;
    this.#isStandingBy = answer !== undefined;
    this.#releaseUpTo(answer ? askedMs - Number(answer.string()) - CHECK_AFTER_MS : Infinity);
    this.#cancelTimer = clock.after(ASK_EVERY_MS, () => {
      this.#isAsking = false;
      if (this.#held.size > 0) void this.#ask();
    });
  }

  #releaseUpTo(limitMs: number): void {
    for (const [key, changedMs] of this.#held) {
      if (changedMs > limitMs) return;
      this.#held.delete(key);
      this.#options.release(key);
    }
  }
}
