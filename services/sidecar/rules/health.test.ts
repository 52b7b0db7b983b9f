import { expect, test } from "vitest";
import { CHECK_INTERVAL_MS, countElapsedTime, initialHealthState, recordPing, unhealthyEvidence } from "./health.ts";

const health = { disabled: false, initialDelaySeconds: 5, periodSeconds: 5, failureThreshold: 3 };
const never = () => false;

/** The second of the verdict within ten minutes, if there is one. */
function judged({ restarted = false, pingsAt = never, stalledAt = never, game = () => ({}) }) {
  let state = initialHealthState(restarted, 0);
  for (let now = CHECK_INTERVAL_MS; now <= 600_000; now += CHECK_INTERVAL_MS) {
    if (stalledAt(now / 1_000)) continue;
    state = countElapsedTime(state, { health, startedMs: 0, ...game(now / 1_000) }, now);
    if (unhealthyEvidence(state, health)) return now / 1_000;
    if (pingsAt(now / 1_000)) state = recordPing(state, now);
  }
  return undefined;
}

test.each([
  ["never pings: the initial delay, then three periods", {}, 20],
  ["starts late: judged from its container's start", { game: () => ({ startedMs: 100_000 }) }, 120],
  ["has not started", { game: () => ({ startedMs: undefined }) }, undefined],
  ["has checks disabled", { game: () => ({ health: { ...health, disabled: true } }) }, undefined],
  ["pings every 10 s, as Unreal does", { pingsAt: (second) => second % 10 === 0 }, undefined],
  ["stops pinging: three whole periods", { pingsAt: (second) => second <= 31 }, 50],
  ["is silent to a restarted sidecar", { restarted: true }, undefined],
  ["pings a restarted sidecar once", { restarted: true, pingsAt: (second) => second === 100 }, 120],
  ["is silent across a suspend", { stalledAt: (second) => second > 10 && second < 300 }, 310],
  ["is blocked in a call", { game: (second) => (second > 10 && second <= 300 ? { waitingSinceMs: 10_000 } : {}) }, 310],
  ["makes quick calls, but never pings", { game: (second) => ({ waitingSinceMs: second * 1_000 - 1 }) }, 20],
])("a game that %s", (_name, script, second) => {
  expect(judged(script)).toBe(second);
});
