// Works out when a fleet's requests came. The log has each allocation, and the allocators' sums of the requests that
// found no server. A request that waited is in both, and must count once, at the time when it first asked.
import { REPORT_LAG_MS, RETRY_WINDOW_MS } from "../../../../shared/domain/demand.ts";
import type { WaitingRequest } from "../../../../shared/domain/entities.ts";
import type { EventOf } from "../../../../shared/domain/events.ts";
import { KEY_MEMORY_MS } from "../../../allocator/rules/miss-counter.ts";

export interface TrackedRequest {
  timeMs: number;
  /** When its match began, if it got a server of the fleet. */
  servedMs?: number;
  endedMs?: number;
  /** It was refused and had no key, so it may have been a retry. */
  isAnonymous?: boolean;
}

type Report = EventOf<"UnmetDemandCounted">;

export class RequestTracker {
  readonly #onRequest: (request: TrackedRequest) => void;
  readonly #refusalsAreRetries: boolean;
  /** The listed requests that have no server yet, by id. */
  readonly #listed = new Map<string, WaitingRequest>();
  /** Recent allocations, which a report may yet show to have been waited for. The oldest comes first. */
  #recent: TrackedRequest[] = [];
  /** A run of refusals without a key, which stands for one request if they are retries. */
  #retries: { sinceMs: number; lastMs: number } | undefined;

  /** A request that is passed to `onRequest` may still be moved to an earlier time. */
  constructor(onRequest: (request: TrackedRequest) => void, refusalsAreRetries: boolean) {
    this.#onRequest = onRequest;
    this.#refusalsAreRetries = refusalsAreRetries;
  }

  allocated(now: number): TrackedRequest {
    this.#endRetriesBefore(now);
    const request = { timeMs: this.#retries?.sinceMs ?? now, servedMs: now };
    this.#retries = undefined;
    if (this.#listed.size > 0) this.#recent.push(request);
    this.#onRequest(request);
    return request;
  }

  reported(report: Report, now: number): void {
    this.#forgetBefore(report.sinceMs);
    this.#recent = this.#recent.filter(({ timeMs }) => timeMs >= report.sinceMs - REPORT_LAG_MS);
    for (const id of report.servedIds) this.#serve(this.#listed.get(id));
    const servedUnlisted = Math.max(0, report.served - report.servedIds.length);
    const servedQuickly = servedUnlisted - this.#serveLateRetries(report, servedUnlisted);

    let newlyListed = 0;
    for (const request of report.waiting) {
      const earlier = this.#listed.get(request.id);
      if (!earlier && request.sinceMs >= report.sinceMs) newlyListed += 1;
      this.#listed.set(request.id, { ...request, sinceMs: earlier?.sinceMs ?? request.sinceMs });
    }

    // Waiters beyond a full list are neither passed on nor refused. They count when they are listed or served.
    const unlisted = Math.max(0, report.missed - newlyListed - servedQuickly);
    const passedOn = Math.min(unlisted, report.passedOn);
    const refused = Math.min(unlisted - passedOn, report.refusals);
    this.#spread(passedOn, report.sinceMs, now, false);
    if (!this.#refusalsAreRetries) this.#spread(refused, report.sinceMs, now, true);
    else if (refused > 0) this.#addRetries(report, now);
  }

  /** Counts the requests that still lack a server. */
  finish(): void {
    this.#forgetBefore(Number.POSITIVE_INFINITY);
    this.#endRetriesBefore(Number.POSITIVE_INFINITY);
  }

  /** The log does not say which server a waiter got, so it is taken to be the first that it could have been. */
  #serve(waiter: WaitingRequest | undefined): void {
    if (!waiter) return;
    this.#listed.delete(waiter.id);
    const allocation = this.#recent.shift();
    if (allocation) allocation.timeMs = Math.min(allocation.timeMs, waiter.sinceMs);
  }

  /** A report does not name a request that came back after its fleet had stopped expecting it. Returns their number. */
  #serveLateRetries({ sinceMs, longestWaitMs }: Report, most: number): number {
    if (most === 0 || longestWaitMs < RETRY_WINDOW_MS) return 0;
    const fits = (request: WaitingRequest) =>
      request.untilMs + RETRY_WINDOW_MS <= sinceMs + REPORT_LAG_MS && request.sinceMs >= sinceMs - longestWaitMs;
    const late = [...this.#listed.values()].filter(fits).slice(0, most);
    for (const request of late) this.#serve(request);
    return late.length;
  }

  #forgetBefore(timeMs: number): void {
    for (const { id, sinceMs, untilMs } of this.#listed.values()) {
      if (untilMs + KEY_MEMORY_MS > timeMs) continue;
      this.#listed.delete(id);
      this.#onRequest({ timeMs: sinceMs });
    }
  }

  #spread(count: number, fromMs: number, toMs: number, isAnonymous: boolean): void {
    for (let index = 0; index < count; index++) {
      this.#onRequest({ timeMs: Math.round(fromMs + ((toMs - fromMs) * index) / count), isAnonymous });
    }
  }

  #addRetries({ sinceMs, unkeyed }: Report, now: number): void {
    // A server has been handed out since the last of them, which ended their run.
    if (!unkeyed) return;
    this.#endRetriesBefore(sinceMs);
    this.#retries = { sinceMs: this.#retries?.sinceMs ?? sinceMs, lastMs: now };
  }

  #endRetriesBefore(timeMs: number): void {
    if (!this.#retries || timeMs < this.#retries.lastMs + RETRY_WINDOW_MS) return;
    this.#onRequest({ timeMs: this.#retries.sinceMs });
    this.#retries = undefined;
  }
}
