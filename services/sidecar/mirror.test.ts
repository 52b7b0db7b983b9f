import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { viewOf } from "../../shared/sdk/view.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { deferred } from "../../shared/support/deferred.ts";
import { readyServer, serverApplied, World } from "../../test/support/world.ts";
import { FIRST_READ_MS, MAX_BACKLOG_BYTES, MAX_WATCHERS, Mirror } from "./mirror.ts";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function copyAfter(events) {
  const gameServer = viewOf(new World().given(events).server("game"));
  return { log: "log", position: 1, gameServer, allocations: 0, live: true };
}

test("the first read waits for an address only so long, and later ones not at all", async () => {
  const mirror = new Mirror(systemClock);
  mirror.accept(copyAfter(serverApplied("game")));
  const seen = [];
  mirror.read().then(({ status }) => seen.push(status.state));
  mirror.watch(async ({ status }) => seen.push(status.state));
  await vi.advanceTimersByTimeAsync(FIRST_READ_MS - 1);
  expect(seen).toEqual([]);
  await vi.advanceTimersByTimeAsync(1);
  expect(seen).toEqual(["PortAllocation", "PortAllocation"]);
  expect((await mirror.read()).status.address).toBe("");
});

test("without a copy, a read says why", async () => {
  const mirror = new Mirror(systemClock);
  const refusal = mirror.read().catch(({ code }) => code);
  await vi.advanceTimersByTimeAsync(FIRST_READ_MS);
  expect(await refusal).toBe(14);
  mirror.markGone();
  await expect(mirror.read()).rejects.toMatchObject({ code: 5 });
});

test("a watcher that stops reading skips old updates, keeps their order and ends on the newest", async () => {
  const mirror = new Mirror(systemClock);
  const annotations = { large: "x".repeat(MAX_BACKLOG_BYTES / 4) };
  const stuck = deferred();
  const rounds = [];
  mirror.watch(({ objectMeta }) => {
    rounds.push(objectMeta.labels.round);
    return stuck.promise;
  });
  for (const round of "01234567") mirror.accept(copyAfter(readyServer("game", { annotations, labels: { round } })));
  stuck.resolve();
  await vi.advanceTimersByTimeAsync(1);
  expect(rounds.join("")).toBe("0567");
});

test("watches are limited, and an ended one makes room", () => {
  const mirror = new Mirror(systemClock);
  const watch = () => mirror.watch(async () => {});
  const [stop] = Array.from({ length: MAX_WATCHERS }, watch);
  expect(watch).toThrow("1000 watches");
  stop();
  expect(watch).not.toThrow();
});
