// Adds up what happens in one run of a back-test.
import type { Outcome, Series } from "../results.ts";

const HOUR_MS = 3_600_000;
const MAX_STEPS = 400;
const STEP_SECONDS = [1, 5, 15, 60, 300, 900, 1_800, 3_600, 10_800, 21_600, 43_200, 86_400];
const STATES = ["ready", "starting", "allocated"] as const;

type Counts = Readonly<Record<(typeof STATES)[number], number>>;

export interface Period {
  firstMs: number;
  /** The end of the warm-up. */
  countFromMs: number;
  lastMs: number;
}

export const rounded = (value: number, digits = 3): number => Number(value.toFixed(digits));

function emptySeries(spanMs: number): Series {
  const stepMs = 1000 * (STEP_SECONDS.find((seconds) => seconds * 1000 * MAX_STEPS >= spanMs) ?? 86_400);
  const zeros = () => new Array<number>(Math.max(1, Math.ceil(spanMs / stepMs))).fill(0);
  return { stepMs, requests: zeros(), missed: zeros(), ready: zeros(), starting: zeros(), allocated: zeros() };
}

function addTo(values: number[], index: number, amount: number): void {
  values[index] = (values[index] ?? 0) + amount;
}

export class Tally {
  readonly #period: Period;
  /** Until the end, it holds the servers as server-milliseconds. */
  readonly #series: Series;
  readonly #serverMs = { ready: 0, starting: 0, allocated: 0 };
  readonly #missed: number[] = [];
  readonly #timesMs: Float64Array;
  /** When each request got its server. */
  readonly #servedMs: Float64Array;
  #serversStarted = 0;
  #peakServers = 0;

  constructor(period: Period, timesMs: Float64Array) {
    this.#period = period;
    this.#series = emptySeries(period.lastMs - period.firstMs);
    this.#timesMs = timesMs;
    this.#servedMs = new Float64Array(timesMs.length).fill(Number.POSITIVE_INFINITY);
  }

  /** The fleet had these servers from one time to the other. */
  held(counts: Counts, fromMs: number, toMs: number): void {
    const { firstMs, countFromMs, lastMs } = this.#period;
    const series = this.#series;
    const endMs = Math.min(toMs, lastMs);
    if (toMs > countFromMs && fromMs <= lastMs) {
      const countedMs = endMs - Math.max(fromMs, countFromMs);
      this.#serverMs.ready += counts.ready * countedMs;
      this.#serverMs.starting += counts.starting * countedMs;
      this.#serverMs.allocated += counts.allocated * countedMs;
      this.#peakServers = Math.max(this.#peakServers, counts.ready + counts.starting + counts.allocated);
    }
    for (let timeMs = Math.max(fromMs, firstMs); timeMs < endMs; ) {
      const step = this.#stepAt(timeMs);
      const partMs = Math.min(endMs, firstMs + (step + 1) * series.stepMs) - timeMs;
      addTo(series.ready, step, counts.ready * partMs);
      addTo(series.starting, step, counts.starting * partMs);
      addTo(series.allocated, step, counts.allocated * partMs);
      timeMs += partMs;
    }
  }

  created(now: number): void {
    if (now >= this.#period.countFromMs && now <= this.#period.lastMs) this.#serversStarted += 1;
  }

  missed(request: number, now: number): void {
    addTo(this.#series.missed, this.#stepAt(now), 1);
    if (now >= this.#period.countFromMs) this.#missed.push(request);
  }

  served(request: number, now: number): void {
    this.#servedMs[request] = now;
  }

  /** A request that is still waiting counts with its wait until `now`. */
  finish(name: string, now: number): Outcome {
    const servedMsOf = (request: number) => this.#servedMs[request] ?? now;
    const waitOf = (request: number) => (Math.min(servedMsOf(request), now) - (this.#timesMs[request] ?? now)) / 1000;
    const waits = Float64Array.from(this.#missed, waitOf).sort();
    const result = {
      name,
      requests: this.#timesMs.filter((timeMs) => timeMs >= this.#period.countFromMs).length,
      missed: waits.length,
      idleServerHours: rounded(this.#serverMs.ready / HOUR_MS, 4),
      startingServerHours: rounded(this.#serverMs.starting / HOUR_MS, 4),
      allocatedServerHours: rounded(this.#serverMs.allocated / HOUR_MS, 4),
      serversStarted: this.#serversStarted,
      peakServers: this.#peakServers,
      meanWaitSeconds: rounded(waits.reduce((sum, wait) => sum + wait, 0) / Math.max(1, waits.length)),
      p95WaitSeconds: waits[Math.ceil(waits.length * 0.95) - 1] ?? 0,
      longestWaitSeconds: waits.at(-1) ?? 0,
      unserved: this.#missed.filter((request) => servedMsOf(request) > now).length,
    };
    return { result, series: this.#finishSeries() };
  }

  #finishSeries(): Series {
    const { firstMs, lastMs } = this.#period;
    const series = this.#series;
    for (const timeMs of this.#timesMs) addTo(series.requests, this.#stepAt(timeMs), 1);
    const lengthOf = (step: number) => Math.max(1, Math.min(series.stepMs, lastMs - firstMs - step * series.stepMs));
    for (const state of STATES) series[state] = series[state].map((sum, step) => rounded(sum / lengthOf(step), 1));
    return series;
  }

  #stepAt(timeMs: number): number {
    const { stepMs, requests } = this.#series;
    return Math.min(Math.floor((timeMs - this.#period.firstMs) / stepMs), requests.length - 1);
  }
}
