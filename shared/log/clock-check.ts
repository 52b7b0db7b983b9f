import { EXPIRY_LEVEL, needsLevel } from "../domain/format.ts";
import { type Clock, wallOffsetOf } from "../support/clock.ts";
import { MAX_CLOCK_SKEW_MS } from "./log-time.ts";

/** A smaller change of one clock against another is taken for an error of measurement. */
const SMALLEST_STEP_MS = 1_000;
/** Twice what NTP may slew a clock by. */
const FASTEST_DRIFT = 1e-3;

interface ClockMeasurement {
  /** How far the stream's clock was ahead of the wall clock. */
  skewMs: number;
  monotonicMs: number;
  wallOffsetMs: number;
}

/**
 * Says whether a writer may decide by its wall clock. It may while that agrees with the stream's clock. When the two
 * disagree, the monotonic clock tells which of them jumped. If the stream's did, the writer goes on.
 */
export class ClockCheck {
  /** How far the stream's clock is ahead because it jumped. Records carry it, so that readers can correct their stamps. */
  streamSkewMs = 0;
  readonly #clock: Clock;
  #last: ClockMeasurement | undefined;
  #lastAgreement: ClockMeasurement | undefined;
  #isMeasurementRequested = false;
  #isOwnClockSuspect = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Whether the wall clock has stepped since the measurement. Without a measurement, it may have. */
  #hasSteppedSince(measurement: ClockMeasurement | undefined): boolean {
    return !measurement || Math.abs(wallOffsetOf(this.#clock) - measurement.wallOffsetMs) > SMALLEST_STEP_MS;
  }

  /** Whether the stream must be asked for its time before the next decision. */
  get needsMeasurement(): boolean {
    return this.#isMeasurementRequested || this.#hasSteppedSince(this.#last);
  }

  /** For when a record's stamp looks wrong. */
  requestMeasurement(): void {
    this.#isMeasurementRequested = true;
  }

  /** Why nothing may be decided on a log of this format level, or undefined if the clocks allow it. */
  notReadyReason(level: number): string | undefined {
    if (this.#isOwnClockSuspect) return "this machine's clock is far from the log's";
    if (this.streamSkewMs === 0 || level >= EXPIRY_LEVEL) return undefined;
    return `the clock of NATS has jumped; repair it. ${needsLevel("Working through such a jump", EXPIRY_LEVEL)}`;
  }

  /** How far a stamp lies outside the interval from the monotonic time `sinceMs` until now. It is 0 within that. */
  distanceOf(stampMs: number, sinceMs: number): number {
    const earliestMs = sinceMs + wallOffsetOf(this.#clock);
    const closestMs = Math.min(Math.max(stampMs, earliestMs), this.#clock.now());
    return Math.round(stampMs - closestMs);
  }

  /** The stream gave `streamMs` as its time, in answer to a request made at the monotonic time `askedMs`. */
  measure(streamMs: number, askedMs: number): void {
    const skewMs = this.distanceOf(streamMs, askedMs);
    const measurement = { skewMs, monotonicMs: this.#clock.monotonic(), wallOffsetMs: wallOffsetOf(this.#clock) };
    if (Math.abs(skewMs) <= MAX_CLOCK_SKEW_MS) {
      this.#lastAgreement = measurement;
      this.streamSkewMs = 0;
    } else if (this.#hasStreamJumped(measurement)) {
      this.streamSkewMs = skewMs;
    }
    const isExplained = Math.abs(skewMs - this.streamSkewMs) <= MAX_CLOCK_SKEW_MS;
    this.#isOwnClockSuspect = !isExplained || this.#hasSteppedSince(this.#lastAgreement);
    this.#last = measurement;
    this.#isMeasurementRequested = false;
  }

  /** A slow drift does not count as a jump, because nothing then says which of the clocks is right. */
  #hasStreamJumped({ skewMs, monotonicMs }: ClockMeasurement): boolean {
    const last = this.#last;
    if (!last || this.#hasSteppedSince(this.#lastAgreement)) return false;
    const driftMs = (monotonicMs - last.monotonicMs) * FASTEST_DRIFT;
    return Math.abs(skewMs - last.skewMs) > SMALLEST_STEP_MS + driftMs;
  }
}
