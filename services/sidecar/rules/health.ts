// Decides from a game's pings whether it is unhealthy. Times are on the monotonic clock, except that of the last ping.
import type { Health } from "../../../shared/agones/specs.ts";

export const CHECK_INTERVAL_MS = 250;
/** A longer gap between checks means that the sidecar or its machine stood still, and could not have heard a ping. */
const STALL_MS = 1_000;

export interface HealthState {
  /** False for a restarted sidecar until its first ping: the SDKs never reopen their health stream. */
  armed: boolean;
  checkedMs: number;
  /** For how much of the current period the sidecar could have heard a ping. */
  observedMs: number;
  pingedThisPeriod: boolean;
  silentPeriods: number;
  /** On the wall clock, since it is only shown. */
  lastPingMs?: number;
}

export const initialHealthState = (restarted: boolean, now: number): HealthState => ({
  armed: !restarted,
  checkedMs: now,
  observedMs: 0,
  pingedThisPeriod: false,
  silentPeriods: 0,
});

export const recordPing = (state: HealthState, wallMs: number): HealthState => ({
  ...state,
  armed: true,
  pingedThisPeriod: true,
  silentPeriods: 0,
  lastPingMs: wallMs,
});

export interface GameFacts {
  health: Health;
  /** When the sidecar learned that its container had started, if it has. */
  startedMs?: number;
  /** When it made its oldest call that the sidecar has not answered. */
  waitingSinceMs?: number;
}

/** Counts the time since the last check, if silence during it says anything about the game. */
export function countElapsedTime(
  state: HealthState,
  { health, startedMs, waitingSinceMs }: GameFacts,
  now: number,
): HealthState {
  const gapMs = now - state.checkedMs;
  const next = { ...state, checkedMs: now };
  if (!state.armed || health.disabled || startedMs === undefined) return next;
  if (gapMs > STALL_MS) return next;
  // A game with one thread cannot ping while we hold its call, as we do when the gateway is away.
  if (waitingSinceMs !== undefined && waitingSinceMs <= state.checkedMs) return next;
  const initialDelayEndMs = startedMs + health.initialDelaySeconds * 1_000;
  if (now <= initialDelayEndMs) return next;
  const observedMs = state.observedMs + Math.min(gapMs, now - initialDelayEndMs);
  if (observedMs < health.periodSeconds * 1_000) return { ...next, observedMs };
  const silentPeriods = state.pingedThisPeriod ? 0 : state.silentPeriods + 1;
  return { ...next, observedMs: 0, pingedThisPeriod: false, silentPeriods };
}

/** The evidence, if it is enough to call the game unhealthy. */
export function unhealthyEvidence({ silentPeriods, lastPingMs }: HealthState, health: Health): string | undefined {
  if (silentPeriods === 0 || silentPeriods < health.failureThreshold) return undefined;
  const periods = `${silentPeriods} ${silentPeriods === 1 ? "period" : "periods"} of ${health.periodSeconds} s`;
  const last =
    lastPingMs === undefined
      ? `none came since the game started, with an initial delay of ${health.initialDelaySeconds} s`
      : `the last came at ${new Date(lastPingMs).toISOString()}`;
  return `no health ping for ${periods}; ${last}`;
}
