import { expect, test } from "vitest";
import { VirtualClock } from "../../test/simulation/virtual-clock.ts";
import { FAILURE_MUST_LAST_MS, FailingWork, FORGOTTEN_AFTER_MS } from "./failing-work.ts";
import { STALLED_AFTER_MS, STEP_CHECK_MS, WorkQueue } from "./work-queue.ts";

const HOUR_MS = 3_600_000;

/** `runs` holds the monotonic time of each call of `work`. */
function startQueue(work) {
  const time = new VirtualClock(0);
  const clock = { ...time, offsetMs: 0, now: () => time.now() + clock.offsetMs };
  const failing = new FailingWork(clock);
  const runs = [];
  const queue = new WorkQueue({
    clock,
    logger: { error() {} },
    failing,
    concurrency: 4,
    work(key) {
      runs.push(clock.monotonic());
      return work(clock, key);
    },
  });
  return { queue, clock, failing, runs, pass: (durationMs) => time.runFor(durationMs, () => {}) };
}

test("work that keeps failing is reported until it succeeds or its queue stops", async () => {
  const broken = new Set(["gs/default/a", "gs/default/b"]);
  const { queue, failing, pass } = startQueue((_clock, key) => {
    if (broken.has(key)) throw new Error("quota\nexceeded");
  });
  for (const key of [...broken, "gs/default/fine"]) queue.mark(key);
  await pass(FAILURE_MUST_LAST_MS - 1);
  expect([failing.complaints, failing.failures]).toEqual([[], 14]);
  await pass(1_000);
  expect(failing.complaints).toEqual([...broken].map((key) => `work on ${key} has failed for 31 s: quota exceeded`));
  broken.delete("gs/default/a");
  await pass(15_000);
  expect(failing.complaints).toEqual(["work on gs/default/b has failed for 46 s: quota exceeded"]);
  await queue.stop();
  expect(failing.complaints).toEqual([]);
});

test("failures far apart are no streak, and one that nobody retries is forgotten", async () => {
  const { failing, pass } = startQueue();
  const attempts = failing.attemptsAt("asking");
  attempts.failed("no");
  await pass(FORGOTTEN_AFTER_MS);
  attempts.failed("no");
  expect(failing.complaints).toEqual([]);
  await pass(FAILURE_MUST_LAST_MS);
  attempts.failed("no");
  expect(failing.complaints).toEqual(["asking has failed for 30 s: no"]);
  await pass(FORGOTTEN_AFTER_MS);
  expect(failing.complaints).toEqual([]);
});

test("back-off takes no notice of the wall clock", async () => {
  const { queue, clock, runs, pass } = startQueue(() => Promise.reject(new Error("no")));
  clock.now = () => -HOUR_MS * ++clock.offsetMs;
  queue.mark("a");
  await pass(2_000);
  expect(runs).toEqual([0, 250, 750, 1_750]);
});

test("a deadline that the wall clock steps past is met soon, and a steady clock wakes nothing", async () => {
  const { queue, clock, runs, pass } = startQueue(({ now }) => (now() < HOUR_MS ? HOUR_MS : undefined));
  queue.mark("a");
  await pass(60_000);
  clock.offsetMs = HOUR_MS;
  await pass(STEP_CHECK_MS);
  expect(runs).toEqual([0, 60_000 + STEP_CHECK_MS]);
});

test("a deadline set while the clock was briefly behind is met on time", async () => {
  const { queue, clock, runs, pass } = startQueue(({ now }) => (now() < 20_000 ? 20_000 : undefined));
  clock.offsetMs = -HOUR_MS;
  queue.mark("a");
  await pass(100);
  clock.offsetMs = 0;
  await pass(30_000);
  expect(runs).toEqual([0, STEP_CHECK_MS, 20_000]);
});

test("a step back during the work does not lengthen its pause", async () => {
  const { queue, runs, pass } = startQueue((clock) => {
    const wakeAtMs = clock.now() + 500;
    clock.offsetMs = -HOUR_MS;
    return wakeAtMs;
  });
  queue.mark("a");
  await pass(500);
  expect(runs.at(-1)).toBe(500);
});

test("a queue says how far behind it is, and is stalled only while no work ends", async () => {
  const takesMs = (key) => (key === "slow" ? 10_000 : 2_000);
  const { queue, pass } = startQueue((clock, key) => new Promise((resolve) => clock.after(takesMs(key), resolve)));
  await pass(HOUR_MS);
  for (const key of ["slow", "quick"]) queue.mark(key);
  await pass(2_000 + STALLED_AFTER_MS);
  expect([queue.lagMs, queue.isStalled]).toEqual([2_000 + STALLED_AFTER_MS, false]);
  await pass(1);
  expect(queue.isStalled).toBe(true);
  await pass(10_000);
  expect([queue.lagMs, queue.isStalled]).toEqual([0, false]);
});
