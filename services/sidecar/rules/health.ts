// Times are on the monotonic clock, except that of the last ping.
import type { Health } from "../../../shared/agones/specs.ts";

/** How often the sidecar looks. */
export const LOOK_MS = 250;
/** A longer gap between looks means that the sidecar or its machine stood still, and could not have heard a ping. */
export const STALL_MS = 1_000;

export interface Vigil {
  /** False for a restarted sidecar until its first ping: the SDKs never reopen their health stream. */
  armed: boolean;
  lookedMs: number;
  /** How much of the current period was really watched. */
  watchedMs: number;
  pingedThisPeriod: boolean;
  silentPeriods: number;
  /** On the wall clock, since it is only shown. */
  lastPingMs?: number;
}

export const beginVigil = (restarted: boolean, now: number): Vigil => ({
  armed: !restarted,
  lookedMs: now,
  watchedMs: 0,
  pingedThisPeriod: false,
  silentPeriods: 0,
});

export const pinged = (vigil: Vigil, wallMs: number): Vigil => ({
  ...vigil,
  armed: true,
  pingedThisPeriod: true,
  silentPeriods: 0,
  lastPingMs: wallMs,
});

export interface Game {
  health: Health;
  /** When the sidecar learned that its container had started, if it has. */
  startedMs?: number;
  /** When it made its oldest call that the sidecar has not answered. */
  waitingSinceMs?: number;
}

/** Counts the time since the last look, if silence during it says anything about the game. */
export function look(vigil: Vigil, { health, startedMs, waitingSinceMs }: Game, now: number): Vigil {
  const gapMs = now - vigil.lookedMs;
  const next = { ...vigil, lookedMs: now };
  if (!vigil.armed || health.disabled || startedMs === undefined || gapMs > STALL_MS) return next;
  // A game with one thread cannot ping while we hold its call, as we do when the gateway is away.
  if (waitingSinceMs !== undefined && waitingSinceMs <= vigil.lookedMs) return next;
  const dueSinceMs = startedMs + health.initialDelaySeconds * 1_000;
  if (now <= dueSinceMs) return next;
  const watchedMs = vigil.watchedMs + Math.min(gapMs, now - dueSinceMs);
  if (watchedMs < health.periodSeconds * 1_000) return { ...next, watchedMs };
  const silentPeriods = vigil.pingedThisPeriod ? 0 : vigil.silentPeriods + 1;
  return { ...next, watchedMs: 0, pingedThisPeriod: false, silentPeriods };
}

/** The evidence, if it is enough to call the game unhealthy. */
export function verdict({ silentPeriods, lastPingMs }: Vigil, health: Health): string | undefined {
  if (silentPeriods === 0 || silentPeriods < health.failureThreshold) return undefined;
  const periods = `${silentPeriods} ${silentPeriods === 1 ? "period" : "periods"} of ${health.periodSeconds} s`;
  const last =
    lastPingMs === undefined
      ? `none came since the game started, with an initial delay of ${health.initialDelaySeconds} s`
      : `the last came at ${new Date(lastPingMs).toISOString()}`;
  return `no health ping for ${periods}; ${last}`;
}
