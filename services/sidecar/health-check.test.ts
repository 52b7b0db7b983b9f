import { describe, expect, test } from "vitest";
import { STEPS_MS, steppedClock } from "../../test/support/stepped-clock.ts";
import { HealthCheck } from "./health-check.ts";
import { CHECK_INTERVAL_MS } from "./rules/health.ts";

const health = { disabled: false, initialDelaySeconds: 60, periodSeconds: 5, failureThreshold: 3 };

/** The second of the verdict within five minutes, if there is one. The game starts at 0. */
async function judged(eachSecond) {
  const clock = steppedClock();
  const check = new HealthCheck(clock, false);
  const cached = { gameServer: { spec: { health } }, startedMs: clock.now() };
  for (let second = 0; second < 300; second += CHECK_INTERVAL_MS / 1_000) {
    eachSecond(second, { clock, check, cached });
    if (check.evaluate(cached)) return second;
    await clock.runFor(CHECK_INTERVAL_MS);
  }
  return undefined;
}

describe.each(STEPS_MS)("when the wall clock steps by %i ms", (stepMs) => {
  test.each([0, 10])("at second %i, a game keeps its initial delay, and no more", async (stepSecond) => {
    expect(await judged((second, { clock }) => second === stepSecond && clock.step(stepMs))).toBe(75);
  });

  test("a game that waits for an answer is not judged", async () => {
    const script = (second, { clock, check }) => {
      if (second === 70) check.excuseWhilePending(new Promise(() => {}));
      if (second === 0 || second === 71) clock.step(second === 0 ? -stepMs : stepMs);
    };
    expect(await judged(script)).toBeUndefined();
  });
});

test("a game that is restarted in place gets its initial delay again", async () => {
  const restart = (second, { cached }) =>
    second === 50 && Object.assign(cached, { startedMs: cached.startedMs + 50_000 });
  expect(await judged(restart)).toBe(125);
});
