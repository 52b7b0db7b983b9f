// Requests that wait for capacity at this replica, first come first served.
import type { GameServer } from "../../shared/domain/entities.ts";
import { type EntityKey, kindOf } from "../../shared/domain/keys.ts";
import type { StateView } from "../../shared/domain/state.ts";
import { changesOf, type FoldedRecord } from "../../shared/log/fold.ts";
import { suits } from "./rules/filters.ts";
import type { AllocationInput } from "./rules/input.ts";
import { unlessExhausted, Work } from "./rules/work.ts";

/** Each that leaves wakes this many, so a line drains in growing batches and stops soon after capacity ends. */
const WOKEN_BY_LEAVER = 2;
/** To find the waiters that a record concerns. Those that are not reached are woken, and look for themselves. */
const STEPS_PER_RECORD = 50_000;

/** A request's place. Every request has one; only those that wait join a line. */
export class Place {
  readonly serial: number;
  readonly input: AllocationInput;
  readonly key: EntityKey | undefined;
  /** Later requests that stood back for this one. */
  readonly followers = new Set<Place>();
  /** The position at which it was given a server, in a commit that has yet to land. */
  servedAt: number | undefined;
  /** Its last search was too long to make in one go. */
  isSurveyed = false;
  #isWoken = false;
  #resume: (() => void) | undefined;

  constructor(serial: number, input: AllocationInput, key: EntityKey | undefined) {
    this.serial = serial;
    this.input = input;
    this.key = key;
  }

  get isAsleep(): boolean {
    return this.#resume !== undefined;
  }

  /** Not lost if it comes during a try: the next sleep then ends at once. */
  wake(): void {
    this.#isWoken = true;
    this.stir();
  }

  /** Ends the wait for `nextStir`, but gives no reason to try again. */
  stir(): void {
    this.#resume?.();
    this.#resume = undefined;
  }

  nextStir(): Promise<void> {
    return new Promise((resolve) => {
      this.#resume = resolve;
    });
  }

  async sleep(): Promise<void> {
    if (!this.#isWoken) await this.nextStir();
    this.#isWoken = false;
  }

  releaseFollowers(): void {
    for (const follower of this.followers) follower.wake();
    this.followers.clear();
  }
}

/** Requests that the same servers would satisfy share a line, so only its head need look at a change. */
const lineName = ({ labels: _, annotations: __, ...input }: AllocationInput): string =>
  JSON.stringify(input.allOrNothing ? input : [input.namespace, input.selectors]);

export class Queue {
  /** Each in order of arrival, and never empty. */
  readonly #lines = new Map<string, Place[]>();
  readonly #lineNames = new Map<Place, string>();
  #lastSerial = 0;

  get size(): number {
    return this.#lineNames.size;
  }

  arrive(input: AllocationInput, key: EntityKey | undefined): Place {
    return new Place(++this.#lastSerial, input, key);
  }

  has(place: Place): boolean {
    return this.#lineNames.has(place);
  }

  join(place: Place): void {
    const name = lineName(place.input);
    const line = this.#lines.get(name) ?? [];
    line.splice(line.findLastIndex(({ serial }) => serial < place.serial) + 1, 0, place);
    this.#lines.set(name, line);
    this.#lineNames.set(place, name);
  }

  leave(place: Place): void {
    const name = this.#lineNames.get(place);
    if (name === undefined) return;
    const line = (this.#lines.get(name) ?? []).filter((other) => other !== place);
    this.#lineNames.delete(place);
    if (line.length > 0) this.#lines.set(name, line);
    else this.#lines.delete(name);
    place.releaseFollowers();
    for (const next of line.filter(({ isAsleep }) => isAsleep).slice(0, WOKEN_BY_LEAVER)) next.wake();
  }

  /** An earlier waiter that could have `server`. Those that `work` does not reach, or that are slow, lose their turn. */
  aheadOf(place: Place, server: GameServer, state: StateView, work: Work): Place | undefined {
    return unlessExhausted(() => {
      for (const line of this.#lines.values()) {
        const first = line.find(({ servedAt }) => servedAt !== state.position);
        if (first && first.serial < place.serial && !first.isSurveyed && suits(server, first.input, work)) return first;
      }
      return undefined;
    }, undefined);
  }

  observe(record: FoldedRecord): void {
    if (this.size === 0) return;
    const servers: GameServer[] = [];
    const keys = new Set<EntityKey | undefined>();
    let concernsAll = false;
    for (const { event, after } of changesOf(record)) {
      const kind = kindOf(event.entity);
      if (kind === "gs" && after) servers.push(after as GameServer);
      if (kind === "key") keys.add(event.entity);
      // A node's address decides whether its servers are handed out, and a take-over's policy whether any are.
      concernsAll ||= kind === "node" || kind === "policy";
    }
    const work = new Work(STEPS_PER_RECORD);
    for (const [head] of this.#lines.values()) {
      const isConcerned = () => servers.some((server) => head && suits(server, head.input, work));
      if (concernsAll || unlessExhausted(isConcerned, true)) head?.wake();
    }
    // A twin with the same key has been answered, perhaps by another replica.
    if (keys.size > 0) for (const place of this.#lineNames.keys()) if (keys.has(place.key)) place.wake();
  }

  wakeHeads(): void {
    for (const [head] of this.#lines.values()) head?.wake();
  }

  wakeAll(): void {
    for (const place of this.#lineNames.keys()) place.wake();
  }
}
