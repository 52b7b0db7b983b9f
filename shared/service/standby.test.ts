import { expect, test } from "vitest";
import { VirtualClock } from "../../test/simulation/virtual-clock.ts";
import { ANSWER_WITHIN_MS, ASK_EVERY_MS, CHECK_AFTER_MS, Standby } from "./standby.ts";

/** Replicas, the oldest first, on a stand-in for NATS. test/integration/standby.test.ts uses the real one. */
async function replicas(count) {
  const clock = new VirtualClock(0);
  const callbacks = new Set();
  const asked = [];
  const nats = {
    subscribe(_subject, { callback }) {
      callbacks.add(callback);
      return { unsubscribe: () => callbacks.delete(callback) };
    },
    request: (_subject, text, { timeout }) =>
      new Promise((resolve, reject) => {
        asked.push(clock.now());
        const respond = (answer) => resolve({ string: () => answer });
        for (const callback of callbacks) callback(null, { string: () => text, respond });
        clock.after(timeout, reject);
      }),
  };
  const pass = (ms) => clock.runFor(ms, () => {});
  const all = [];
  for (let number = 0; number < count; number++) {
    const replica = { lagMs: 0, released: [] };
    const release = (key) => replica.released.push(key);
    replica.standby = new Standby({ nats, clock, name: "work", lagMs: () => replica.lagMs, release });
    all.push(replica);
    await pass(1);
  }
  for (const { standby } of all) standby.holds("first");
  await pass(10_000);
  asked.length = 0;
  return { all, pass, asked };
}

test("only the oldest replica works at once, and the others check the key after it", async () => {
  const { all, pass } = await replicas(3);
  expect(all.map(({ standby }) => standby.holds("a"))).toEqual([false, true, true]);
  await pass(CHECK_AFTER_MS - 1);
  expect(all.map(({ released }) => released)).toEqual([[], [], []]);
  await pass(1);
  expect(all.map(({ released }) => released)).toEqual([[], ["a"], ["a"]]);
});

test("a key is held for as long as the older replica is behind, or the key keeps changing", async () => {
  const { all, pass } = await replicas(2);
  const [older, younger] = all;
  older.lagMs = 60_000;
  younger.standby.holds("busy");
  younger.standby.holds("quiet");
  await pass(10_500);
  expect(younger.released).toEqual([]);
  older.lagMs = 0;
  younger.standby.holds("busy");
  await pass(ASK_EVERY_MS);
  expect(younger.released).toEqual(["quiet"]);
});

test.each([
  ["has ended", (older) => older.standby.stop()],
  ["cannot work", (older) => (older.lagMs = undefined)],
])("if the oldest replica %s, the next one takes over all that it held", async (_what, fail) => {
  const { all, pass } = await replicas(2);
  const [older, younger] = all;
  fail(older);
  expect(younger.standby.holds("a")).toBe(true);
  await pass(ANSWER_WITHIN_MS);
  expect(younger.released).toEqual(["a"]);
  expect(younger.standby.holds("b")).toBe(false);
});

test("a replica that has taken over stands by again once the older one is back", async () => {
  const { all, pass } = await replicas(2);
  const [older, younger] = all;
  for (const lagMs of [undefined, 0]) {
    older.lagMs = lagMs;
    younger.standby.holds("a");
    await pass(5_000);
    expect(younger.standby.isStandingBy).toBe(lagMs === 0);
  }
});

test("without work, no replica asks anything", async () => {
  const { pass, asked } = await replicas(2);
  await pass(60_000);
  expect(asked).toEqual([]);
});
