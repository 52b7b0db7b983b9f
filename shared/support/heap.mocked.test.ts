import { Session } from "node:inspector/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { withSmallHeap } from "./heap.ts";

const heap = vi.hoisted(() => ({ megabytes: 0 }));
vi.mock("node:v8", () => ({ getHeapStatistics: () => ({ used_heap_size: heap.megabytes * 1024 * 1024 }) }));

test("garbage is collected each time that the heap outgrows its limit, and only during the work", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  // The real call is made, so that a Node without it fails here.
  const post = vi.spyOn(Session.prototype, "post");
  async function collectionsAt(megabytes) {
    heap.megabytes = megabytes;
    post.mockClear();
    vi.advanceTimersByTime(1_000);
    await Promise.all(post.mock.results.map(({ value }) => value));
    return post.mock.calls.length;
  }

  const failing = withSmallHeap(async () => {
    expect(await collectionsAt(70)).toBe(0);
    expect(await collectionsAt(100)).toBe(1);
    expect(await collectionsAt(170)).toBe(0);
    expect(await collectionsAt(180)).toBe(1);
    throw new Error("the fold failed");
  });
  await expect(failing).rejects.toThrow("the fold failed");
  expect(await collectionsAt(1_000)).toBe(0);
});
