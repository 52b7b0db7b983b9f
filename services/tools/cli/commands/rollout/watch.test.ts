import { expect, test } from "vitest";
import { ApiError, ConnectionError } from "../../client.ts";
import { watchForFailure, watchRollout } from "./watch.ts";

const waiting = (message) => ({ phase: "Progressing", message });
const COMPLETE = { phase: "Complete" };
const AWAY = new ConnectionError("nothing answers");

/** The last answer repeats. Time passes only while the watch sleeps. */
function watch(answers, timeoutMs = Infinity, run = watchRollout) {
  const seen = { lines: [], elapsedMs: 0 };
  const clock = {
    monotonic: () => seen.elapsedMs,
    after(delayMs, action) {
      seen.elapsedMs += delayMs;
      queueMicrotask(action);
      return () => {};
    },
  };
  async function read() {
    const answer = answers.length > 1 ? answers.shift() : answers[0];
    if (answer instanceof Error) throw answer;
    return answer;
  }
  const print = (line) => seen.lines.push(line);
  return { seen, result: run({ clock, timeoutMs, read, onProgress: print, onOutage: print }) };
}

test("each message is told once, and each outage too, however many there are", async () => {
  const outage = Array(100).fill(AWAY);
  const noLog = new ApiError(503, "no log");
  const { seen, result } = watch([waiting("a"), ...outage, waiting("a"), waiting("b"), noLog, ...outage, COMPLETE]);
  expect(await result).toBe(COMPLETE);
  expect(seen.lines).toEqual(["a", "nothing answers", "b", "no log"]);
});

test("a failure or a refusal ends the watch at once", async () => {
  expect(await watch([{ phase: "Failed" }, COMPLETE]).result).toEqual({ phase: "Failed" });
  await expect(watch([new ApiError(404, "not found"), COMPLETE]).result).rejects.toThrow("not found");
});

test("a time-out gives the last status", async () => {
  const { seen, result } = watch([waiting("a"), waiting("b")], 5_200);
  expect([await result, seen.elapsedMs]).toEqual([waiting("b"), 5_200]);
});

test.each([
  [Infinity, 60_500],
  [5_000, 5_000],
])("with a time-out of %d ms, an outage is given up after %d ms", async (timeoutMs, endMs) => {
  const { seen, result } = watch([waiting("a"), AWAY], timeoutMs);
  await expect(result).rejects.toThrow("unknown: nothing answers; it was last seen as: a");
  expect(seen.elapsedMs).toBe(endMs);
});

test("a soak lasts for its whole time, unless the rollout fails", async () => {
  const calm = watch([COMPLETE, waiting("one server is replaced")], 9_000, watchForFailure);
  expect([await calm.result, calm.seen]).toEqual([undefined, { lines: [], elapsedMs: 9_000 }]);
  const crashing = watch([COMPLETE, waiting("a"), { phase: "Failed" }, COMPLETE], 9_000, watchForFailure);
  expect([await crashing.result, crashing.seen.elapsedMs]).toEqual([{ phase: "Failed" }, 1_000]);
});
