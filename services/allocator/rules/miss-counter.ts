// Follows the requests that find no Ready server at one allocator, and sums them up by fleet until the next report.
import type { GameServer, WaitingRequest } from "../../../shared/domain/entities.ts";
import { DEMAND_LEVEL } from "../../../shared/domain/format.ts";
import { fleetOf } from "../../../shared/domain/game-server.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { digest } from "../../../shared/support/random.ts";
import type { AllocationInput } from "./input.ts";
import { type DemandReport, listedRequestsOf } from "./unmet-demand.ts";
import { preferredFleetOf, wantedFleetOf } from "./wanted-fleet.ts";

/** A retry after this long counts as a new request. */
export const KEY_MEMORY_MS = 600_000;
const MAX_REMEMBERED_KEYS = 50_000;

/** One call to the allocator. */
export interface CountedCall {
  /** Its idempotency key, if it has one. */
  key: EntityKey | undefined;
  /** When its wait runs out. It is 0 if the call does not wait. */
  waitUntilMs: number;
  /** Set by the counter while the call lacks a server. */
  miss?: Miss | undefined;
}

/** A request without a server. All the calls under one key share one. */
interface Miss extends WaitingRequest {
  fleet: EntityKey;
  key: EntityKey | undefined;
  /** A new server of the fleet would suit it. */
  isSuitable: boolean;
}

/** One fleet's sums since its last report. */
class Sums {
  readonly sinceMs: number;
  readonly counts = { missed: 0, passedOn: 0, served: 0, totalWaitMs: 0, longestWaitMs: 0, refusals: 0, unsuitable: 0 };
  /** Keyed requests that were refused. Calls that still wait are listed from the counter's own record of them. */
  readonly refused = new Set<Miss>();
  readonly firstTries: string[] = [];
  readonly servedIds: string[] = [];
  readonly leftIds: string[] = [];
  /** The fleet's total of allocations when it last failed a request that has no id in the log. */
  unkeyedAtAllocations: string | undefined;

  constructor(sinceMs: number) {
    this.sinceMs = sinceMs;
  }
}

export class MissCounter {
  readonly #instance: string;
  readonly #sums = new Map<EntityKey, Sums>();
  /** The calls that have missed and not ended, by fleet. */
  readonly #openCalls = new Map<EntityKey, Set<CountedCall>>();
  /** Keyed requests that lack a server, the least recently tried first. */
  readonly #byKey = new Map<EntityKey, Miss>();
  #serial = 0;

  /** `instance` keeps the ids of this allocator's requests apart from those of others. */
  constructor(instance: string) {
    this.#instance = instance;
  }

  get hasReports(): boolean {
    return this.#sums.size > 0;
  }

  /** An attempt of the call found no server. Only its first such attempt counts. */
  missed(state: StateView, call: CountedCall, input: AllocationInput, now: number): void {
    if (call.miss || state.level < DEMAND_LEVEL) return;
    const miss = this.#earlierMissOf(call.key, now) ?? this.#newMiss(state, call.key, input, now);
    if (!miss) return;
    miss.untilMs = Math.max(Math.ceil(call.waitUntilMs), now);
    call.miss = miss;
    this.#remember(miss);
    if (!miss.isSuitable) return;
    this.#sumsOf(miss.fleet, now);
    this.#openCalls.set(miss.fleet, (this.#openCalls.get(miss.fleet) ?? new Set()).add(call));
  }

  /** The call got this server of our own cluster, which is given as it was before. */
  allocated(state: StateView, call: CountedCall, input: AllocationInput, server: GameServer, now: number): void {
    if (state.level < DEMAND_LEVEL) return;
    const miss = this.#close(call) ?? this.#earlierMissOf(call.key, now) ?? listedMissOf(state, call.key, server);
    if (miss) {
      this.#countServed(miss, now);
      return;
    }
    const preferred = preferredFleetOf(state, input, server);
    if (!preferred) return;
    this.#sumsOf(preferred, now).counts.missed += 1;
    this.#countPassedOn(state, preferred, now);
  }

  /** The call is over. `outcome` matters only if it has missed, and `allocated` was not called for it since. */
  ended(state: StateView, call: CountedCall, outcome: "refused" | "otherCluster" | "sameKey", now: number): void {
    const miss = this.#close(call);
    if (!miss?.isSuitable) return;
    const sums = this.#sumsOf(miss.fleet, now);
    if (outcome !== "refused") {
      // The call that answered the key has counted the request as served.
      if (outcome === "otherCluster") this.#countPassedOn(state, miss.fleet, now);
      if (miss.key) this.#byKey.delete(miss.key);
      sums.refused.delete(miss);
      if (outcome === "otherCluster") sums.leftIds.push(miss.id);
      return;
    }
    sums.counts.refusals += 1;
    sums.counts.longestWaitMs = Math.max(sums.counts.longestWaitMs, now - miss.sinceMs);
    miss.untilMs = now;
    if (miss.key) {
      sums.refused.add(miss);
      return;
    }
    if (call.waitUntilMs > miss.sinceMs) sums.leftIds.push(miss.id);
    sums.unkeyedAtAllocations = state.fleet(miss.fleet)?.allocations;
  }

  /** Returns one report for each fleet that has news, and begins the next interval. */
  takeReports(state: StateView, now: number): DemandReport[] {
    const reports = [...this.#sums].flatMap(([fleet, sums]) => this.#reportOf(state, fleet, sums, now) ?? []);
    this.#sums.clear();
    return reports;
  }

  #reportOf(state: StateView, entity: EntityKey, sums: Sums, now: number): DemandReport | undefined {
    const fleet = state.fleet(entity);
    if (!fleet) return undefined;
    const listed = listedRequestsOf(fleet, now);
    const waiters = new Set<Miss>();
    for (const { miss, waitUntilMs } of this.#openCalls.get(entity) ?? []) {
      if (!miss || waitUntilMs <= miss.sinceMs) continue;
      // Another call under the same key may have been refused since this one began to wait.
      miss.untilMs = Math.max(miss.untilMs, Math.ceil(waitUntilMs));
      if (listed.get(miss.id)?.untilMs !== miss.untilMs) waiters.add(miss);
    }
    // Another allocator may have served a retry since the refusal.
    const isUnanswered = ({ key }: Miss) => !key || (state.get("key", key)?.expiresMs ?? 0) <= now;
    const waiting = [...new Set([...waiters, ...sums.refused])].filter(isUnanswered);
    const { sinceMs, counts, firstTries, servedIds, leftIds } = sums;
    const isUnkeyedUnserved = sums.unkeyedAtAllocations === fleet.allocations;
    const event: DemandReport["event"] = {
      type: "UnmetDemandCounted",
      entity,
      sinceMs,
      ...counts,
      waiting: waiting.map(({ id, share, sinceMs, untilMs }) => ({ id, share, sinceMs, untilMs })),
      servedIds,
      leftIds,
      ...(isUnkeyedUnserved && { unkeyed: true }),
    };
    return { event, firstTries };
  }

  #sumsOf(fleet: EntityKey, now: number): Sums {
    const sums = this.#sums.get(fleet) ?? new Sums(now);
    this.#sums.set(fleet, sums);
    return sums;
  }

  #newMiss(state: StateView, key: EntityKey | undefined, input: AllocationInput, now: number): Miss | undefined {
    const wanted = wantedFleetOf(state, input);
    if (!wanted) return undefined;
    const { fleet, share } = wanted;
    const id = digest(key ?? `${this.#instance}:${this.#serial++}`);
    const sums = this.#sumsOf(fleet, now);
    const listed = key ? findListed(state, fleet, id) : undefined;
    const isListed = listed !== undefined && now < listed.untilMs + KEY_MEMORY_MS;
    if (share === undefined) sums.counts.unsuitable += 1;
    else if (!isListed) sums.counts.missed += 1;
    if (key && share !== undefined && !isListed) sums.firstTries.push(id);
    const sinceMs = isListed ? listed.sinceMs : now;
    return { id, fleet, key, share: share ?? 0, isSuitable: share !== undefined, sinceMs, untilMs: now };
  }

  #earlierMissOf(key: EntityKey | undefined, now: number): Miss | undefined {
    const miss = key === undefined ? undefined : this.#byKey.get(key);
    return miss && now < miss.untilMs + KEY_MEMORY_MS ? miss : undefined;
  }

  #remember(miss: Miss): void {
    if (!miss.key) return;
    this.#byKey.delete(miss.key);
    this.#byKey.set(miss.key, miss);
    const [oldest] = this.#byKey.keys();
    if (oldest && this.#byKey.size > MAX_REMEMBERED_KEYS) this.#byKey.delete(oldest);
  }

  /** Returns the call's miss, if it has one. */
  #close(call: CountedCall): Miss | undefined {
    const { miss } = call;
    if (!miss) return undefined;
    call.miss = undefined;
    const open = this.#openCalls.get(miss.fleet);
    open?.delete(call);
    if (open?.size === 0) this.#openCalls.delete(miss.fleet);
    return miss;
  }

  #countServed(miss: Miss, now: number): void {
    if (miss.key) this.#byKey.delete(miss.key);
    if (!miss.isSuitable) return;
    const { counts, refused, servedIds } = this.#sumsOf(miss.fleet, now);
    const waitMs = Math.max(0, now - miss.sinceMs);
    counts.served += 1;
    counts.totalWaitMs += waitMs;
    counts.longestWaitMs = Math.max(counts.longestWaitMs, waitMs);
    refused.delete(miss);
    servedIds.push(miss.id);
  }

  #countPassedOn(state: StateView, fleet: EntityKey, now: number): void {
    const sums = this.#sumsOf(fleet, now);
    sums.counts.passedOn += 1;
    sums.unkeyedAtAllocations = state.fleet(fleet)?.allocations;
  }
}

const findListed = (state: StateView, fleet: EntityKey, id: string): WaitingRequest | undefined =>
  state.fleet(fleet)?.demand?.waiting.find((request) => request.id === id);

/** The miss that another allocator logged for an earlier try under this key. */
function listedMissOf(state: StateView, key: EntityKey | undefined, server: GameServer): Miss | undefined {
  const fleet = key && fleetOf(server);
  if (!key || !fleet || !state.fleet(fleet)?.demand?.waiting.length) return undefined;
  const listed = findListed(state, fleet, digest(key));
  return listed && { ...listed, fleet, key, isSuitable: true };
}
