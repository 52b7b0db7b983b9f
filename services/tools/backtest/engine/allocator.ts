// Stands for one allocator and its callers. A request that finds no server waits, and waiters are served in order.
import { FLEET_LABEL } from "../../../../shared/agones/names.ts";
import { REPORT_INTERVAL_MS } from "../../../../shared/domain/demand.ts";
import type { Fleet, GameServer } from "../../../../shared/domain/entities.ts";
import { allocate } from "../../../allocator/rules/allocate.ts";
import type { AllocationInput } from "../../../allocator/rules/input.ts";
import { type CountedCall, MissCounter } from "../../../allocator/rules/miss-counter.ts";
import { countUnmetDemand } from "../../../allocator/rules/unmet-demand.ts";
import { type Actor, AT_ONCE, NEVER, type VirtualLog } from "./virtual-log.ts";

interface Callers {
  /** When each request comes, in ascending order. Requests are known by their index in this. */
  timesMs: Float64Array;
  waitUntilMs: number;
  /** How many waiters are reported at a time. */
  maxListed: number;
  onMissed(request: number): void;
  onServed(request: number, server: GameServer): void;
}

export class Allocator implements Actor {
  readonly #log: VirtualLog;
  readonly #callers: Callers;
  readonly #input: AllocationInput;
  readonly #counter = new MissCounter("backtest");
  /**
   * The calls of the first waiters. As at a real allocator, the rest get a place only as these are served. That also
   * keeps a report's cost from growing with the queue.
   */
  readonly #calls: CountedCall[] = [];
  #hasNewServer = false;
  #nextReportMs = AT_ONCE;
  /** The requests from `served` up to `arrived` are waiting. */
  arrived = 0;
  served = 0;

  constructor(log: VirtualLog, { namespace, name, spec }: Fleet, callers: Callers) {
    this.#log = log;
    this.#callers = callers;
    const selectors = [{ state: "Ready" as const, matchLabels: { [FLEET_LABEL]: name }, matchExpressions: [] }];
    this.#input = { namespace, selectors, scheduling: spec.scheduling };
    log.onChange(({ event }) => {
      if (event.type === "Readied" && this.served < this.arrived) this.#hasNewServer = true;
    });
  }

  get dueMs(): number {
    if (this.#hasNewServer) return AT_ONCE;
    return Math.min(this.#nextArrivalMs, this.#counter.hasReports ? this.#nextReportMs : NEVER);
  }

  get #nextArrivalMs(): number {
    return this.#callers.timesMs[this.arrived] ?? NEVER;
  }

  act(): void {
    if (this.#hasNewServer) this.#serveWaiter();
    else if (this.#nextArrivalMs <= this.#log.now) this.#admit();
    else this.#report();
  }

  #admit(): void {
    const request = this.arrived++;
    if (request === this.served && this.#allocate()) return;
    this.#callers.onMissed(request);
    this.#openCall();
  }

  #serveWaiter(): void {
    this.#hasNewServer = this.#allocate() && this.served < this.arrived;
    this.#openCall();
  }

  /** Tries to serve the oldest request that has no server. */
  #allocate(): boolean {
    const { state, now } = this.#log;
    const result = this.#log.run(allocate, this.#input);
    const server = result.is === "allocated" && state.server(result.server);
    if (!server) return false;
    const call = this.#calls.shift();
    if (call) this.#counter.allocated(state, call, this.#input, server, now);
    this.#callers.onServed(this.served++, server);
    return true;
  }

  #openCall(): void {
    if (this.#calls.length >= Math.min(this.#callers.maxListed, this.arrived - this.served)) return;
    const call = { key: undefined, waitUntilMs: this.#callers.waitUntilMs };
    this.#calls.push(call);
    this.#counter.missed(this.#log.state, call, this.#input, this.#log.now);
  }

  #report(): void {
    const { state, now } = this.#log;
    this.#nextReportMs = now + REPORT_INTERVAL_MS;
    for (const report of this.#counter.takeReports(state, now)) this.#log.run(countUnmetDemand, report);
  }
}
