// Decides from a probe's checks whether the game is unhealthy.
import type { Health } from "../../../shared/agones/specs.ts";

export const START_LIMIT_MS = 300_000;
/** A game may answer nothing while it loads a map. */
export const SILENCE_LIMIT_MS = 90_000;
/** However short the limit, a lost datagram or two prove nothing. */
const FEWEST_FAILURES = 3;

/** The checks that have failed since the last one that succeeded, and the time that they span. */
export interface Silence {
  checks: number;
  forMs: number;
}

export interface ProbedGame {
  health: Health;
  hasAnswered: boolean;
  /** Players are, or may be, on it. */
  isInUse: boolean;
}

function limitMs({ health, hasAnswered, isInUse }: ProbedGame): number {
  if (!hasAnswered) return Math.max(START_LIMIT_MS, health.initialDelaySeconds * 1_000);
  const askedMs = health.periodSeconds * health.failureThreshold * 1_000;
  // Agones's defaults are meant for pings, which a game can send from another thread while it loads.
  const isDefault = health.periodSeconds === 5 && health.failureThreshold === 3;
  return isInUse || isDefault ? Math.max(askedMs, SILENCE_LIMIT_MS) : askedMs;
}

/** The evidence, if it is enough to call the game unhealthy. `cause` is why the last check failed. */
export function silenceEvidence({ checks, forMs }: Silence, game: ProbedGame, cause: string): string | undefined {
  if (game.health.disabled || checks < FEWEST_FAILURES || forMs < limitMs(game)) return undefined;
  const seconds = Math.floor(forMs / 1_000);
  const what = game.hasAnswered ? `has failed for ${seconds} s` : `never succeeded in the game's first ${seconds} s`;
  return `the probe ${what}: ${cause}`;
}
