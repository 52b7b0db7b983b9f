// The requests that wait for capacity at this replica. They are served in order of arrival.
// Requests that the same servers would satisfy stand in one line, so a change has to wake only the head of each line.
import type { GameServer } from "../../shared/domain/entities.ts";
import { type EntityKey, kindOf } from "../../shared/domain/keys.ts";
import type { StateView } from "../../shared/domain/state.ts";
import { changesOf, type FoldedRecord } from "../../shared/log/fold.ts";
import { matchesRequest } from "./rules/filters.ts";
import type { AllocationInput } from "./rules/input.ts";
import { StepBudget, unlessExhausted } from "./rules/step-budget.ts";

/** Each waiter that leaves wakes this many, so a line drains in growing batches, and stops soon after capacity ends. */
const WOKEN_PER_DEPARTURE = 2;
/** The budget for finding the lines that a record concerns. Lines that it does not reach are woken, to be safe. */
const STEPS_PER_RECORD = 50_000;

/** A request's place in the order of arrival. Every request has one, but only those that wait join a line. */
export class QueueEntry {
  readonly arrivalNumber: number;
  readonly input: AllocationInput;
  readonly idempotencyKey: EntityKey | undefined;
  /** Later requests that have stood back to let this one go first. */
  readonly followers = new Set<QueueEntry>();
  /** The log position at which it was given a server, in a commit that is not yet in the log. */
  servedAtPosition: number | undefined;
  /** Whether its last search was too long to make in one go. */
  needsScan = false;
  #shouldRetry = false;
  #resume: (() => void) | undefined;

  constructor(arrivalNumber: number, input: AllocationInput, idempotencyKey: EntityKey | undefined) {
    this.arrivalNumber = arrivalNumber;
    this.input = input;
    this.idempotencyKey = idempotencyKey;
  }

  get isAsleep(): boolean {
    return this.#resume !== undefined;
  }

  /** Tells the request to try again. If an attempt is under way, the sleep that follows it ends at once. */
  wake(): void {
    this.#shouldRetry = true;
    this.notify();
  }

  async sleepUntilWoken(): Promise<void> {
    if (!this.#shouldRetry) await this.nextNotification();
    this.#shouldRetry = false;
  }

  /** Resolves `nextNotification`, without telling the request to try again. */
  notify(): void {
    this.#resume?.();
    this.#resume = undefined;
  }

  nextNotification(): Promise<void> {
    return new Promise((resolve) => {
      this.#resume = resolve;
    });
  }

  wakeFollowers(): void {
    for (const follower of this.followers) follower.wake();
    this.followers.clear();
  }
}

/** The selectors decide which servers satisfy a request. In an all-or-nothing request, so do the actions. */
function lineNameOf({ labels: _labels, annotations: _annotations, ...input }: AllocationInput): string {
  return JSON.stringify(input.allOrNothing ? input : [input.namespace, input.selectors]);
}

export class WaitQueue {
  /** By name. Each line is in order of arrival, and none is empty. */
  readonly #lines = new Map<string, QueueEntry[]>();
  readonly #lineNames = new Map<QueueEntry, string>();
  #arrivals = 0;

  get size(): number {
    return this.#lineNames.size;
  }

  /** Fixes a request's place in the order of arrival. It does not wait until it calls `join`. */
  createEntry(input: AllocationInput, idempotencyKey: EntityKey | undefined): QueueEntry {
    this.#arrivals += 1;
    return new QueueEntry(this.#arrivals, input, idempotencyKey);
  }

  has(entry: QueueEntry): boolean {
    return this.#lineNames.has(entry);
  }

  join(entry: QueueEntry): void {
    const name = lineNameOf(entry.input);
    const line = this.#lines.get(name) ?? [];
    const lastEarlier = line.findLastIndex(({ arrivalNumber }) => arrivalNumber < entry.arrivalNumber);
    line.splice(lastEarlier + 1, 0, entry);
    this.#lines.set(name, line);
    this.#lineNames.set(entry, name);
  }

  leave(entry: QueueEntry): void {
    const name = this.#lineNames.get(entry);
    if (name === undefined) return;
    const line = (this.#lines.get(name) ?? []).filter((other) => other !== entry);
    this.#lineNames.delete(entry);
    if (line.length > 0) this.#lines.set(name, line);
    else this.#lines.delete(name);

    entry.wakeFollowers();
    const sleepers = line.filter(({ isAsleep }) => isAsleep);
    for (const next of sleepers.slice(0, WOKEN_PER_DEPARTURE)) next.wake();
  }

  /**
   * Finds a waiter that arrived before `entry` and would accept `server`. So that no request is held up for long, a
   * waiter loses its turn if it needs a scan, or if `budget` runs out before it is reached.
   */
  earlierWaiterFor(
    server: GameServer,
    entry: QueueEntry,
    state: StateView,
    budget: StepBudget,
  ): QueueEntry | undefined {
    return unlessExhausted(() => {
      for (const line of this.#lines.values()) {
        const firstUnserved = line.find(({ servedAtPosition }) => servedAtPosition !== state.position);
        if (!firstUnserved || firstUnserved.needsScan) continue;
        const isEarlier = firstUnserved.arrivalNumber < entry.arrivalNumber;
        if (isEarlier && matchesRequest(server, firstUnserved.input, budget)) return firstUnserved;
      }
      return undefined;
    }, undefined);
  }

  /** Wakes the waiters whose answer the record may have changed. */
  observe(record: FoldedRecord): void {
    if (this.size === 0) return;
    const changedServers: GameServer[] = [];
    const changedKeys = new Set<EntityKey | undefined>();
    let concernsAllLines = false;
    for (const { event, after } of changesOf(record)) {
      const kind = kindOf(event.entity);
      if (kind === "gs" && after) changedServers.push(after as GameServer);
      if (kind === "key") changedKeys.add(event.entity);
      // A node's address decides whether its servers are eligible, and the take-over's policy whether any server is.
      if (kind === "node" || kind === "policy") concernsAllLines = true;
    }

    const budget = new StepBudget(STEPS_PER_RECORD);
    for (const [head] of this.#lines.values()) {
      if (!head) continue;
      const acceptsChangedServer = () => changedServers.some((server) => matchesRequest(server, head.input, budget));
      if (concernsAllLines || unlessExhausted(acceptsChangedServer, true)) head.wake();
    }

    if (changedKeys.size === 0) return;
    // Another request with the same idempotency key has been answered, perhaps by another replica.
    for (const entry of this.#lineNames.keys()) {
      if (changedKeys.has(entry.idempotencyKey)) entry.wake();
    }
  }

  wakeHeads(): void {
    for (const [head] of this.#lines.values()) head?.wake();
  }

  wakeAll(): void {
    for (const entry of this.#lineNames.keys()) entry.wake();
  }
}
