import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { viewOf } from "../../shared/sdk/view.ts";
import { deferred } from "../../shared/support/async.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { readyServer, serverApplied, World } from "../../test/support/world.ts";
import { FIRST_READ_TIMEOUT_MS, MAX_BACKLOG_BYTES, MAX_WATCHERS, ServerCache } from "./server-cache.ts";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function cachedAfter(events) {
  const gameServer = viewOf(new World().given(events).server("game"));
  return { log: "log", position: 1, gameServer, allocations: 0, live: true };
}

test("the first read waits for an address only so long, and later ones not at all", async () => {
  const cache = new ServerCache(systemClock);
  cache.accept(cachedAfter(serverApplied("game")));
  const seen = [];
  cache.read().then(({ status }) => seen.push(status.state));
  cache.watch(async ({ status }) => seen.push(status.state));
  await vi.advanceTimersByTimeAsync(FIRST_READ_TIMEOUT_MS - 1);
  expect(seen).toEqual([]);
  await vi.advanceTimersByTimeAsync(1);
  expect(seen).toEqual(["PortAllocation", "PortAllocation"]);
  expect((await cache.read()).status.address).toBe("");
});

test("without a cached server, a read says why", async () => {
  const cache = new ServerCache(systemClock);
  const refusal = cache.read().catch(({ code }) => code);
  await vi.advanceTimersByTimeAsync(FIRST_READ_TIMEOUT_MS);
  expect(await refusal).toBe(14);
  cache.markGone();
  await expect(cache.read()).rejects.toMatchObject({ code: 5 });
});

test("a watcher that stops reading skips old updates, keeps their order and ends on the newest", async () => {
  const cache = new ServerCache(systemClock);
  const annotations = { large: "x".repeat(MAX_BACKLOG_BYTES / 4) };
  const stuck = deferred();
  const rounds = [];
  cache.watch(({ objectMeta }) => {
    rounds.push(objectMeta.labels.round);
    return stuck.promise;
  });
  for (const round of "01234567") cache.accept(cachedAfter(readyServer("game", { annotations, labels: { round } })));
  stuck.resolve();
  await vi.advanceTimersByTimeAsync(1);
  expect(rounds.join("")).toBe("0567");
});

test("watches are limited, and an ended one makes room", () => {
  const cache = new ServerCache(systemClock);
  const watch = () => cache.watch(async () => {});
  const [stop] = Array.from({ length: MAX_WATCHERS }, watch);
  expect(watch).toThrow("1000 watches");
  stop();
  expect(watch).not.toThrow();
});
