import { expect, test } from "vitest";
import { MAX_SENDERS, SenderRateLimiter } from "./limiter.ts";

const admitted = (limiter, sender, nowMs) =>
  Array.from({ length: 100 }).filter(() => limiter.admits(sender, nowMs)).length;

test("each sender has a burst of the rate rounded down, which refills at the rate", () => {
  const limiter = new SenderRateLimiter(20.5);
  expect([0, 100, 60_000, 0].map((nowMs) => admitted(limiter, "a", nowMs))).toEqual([20, 2, 20, 0]);
  expect(admitted(limiter, "b", 0)).toBe(20);
});

test("a rate below 1 admits nothing", () => {
  const limiter = new SenderRateLimiter(0.9);
  expect([0, 60_000].map((nowMs) => admitted(limiter, "a", nowMs))).toEqual([0, 0]);
});

test("a crowd is admitted in bounded memory, and does not reset a busy sender", () => {
  const limiter = new SenderRateLimiter(1);
  const crowd = 3 * MAX_SENDERS;
  const seen = { busy: 0, crowd: 0, most: 0 };
  for (let sender = 0; sender < crowd; sender++) {
    seen.crowd += Number(limiter.admits(String(sender), 0));
    seen.busy += Number(limiter.admits("busy", 0));
    seen.most = Math.max(seen.most, limiter.senders);
  }
  expect(seen).toMatchObject({ busy: 1, crowd });
  expect(seen.most).toBeLessThanOrEqual(MAX_SENDERS);
});
