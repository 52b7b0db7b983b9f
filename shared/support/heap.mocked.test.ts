import { execFileSync } from "node:child_process";
import { setFlagsFromString } from "node:v8";
import { expect, test, vi } from "vitest";
import { withSmallHeap } from "./heap.ts";

vi.mock("node:v8", () => ({ setFlagsFromString: vi.fn() }));

const lastFlag = () => vi.mocked(setFlagsFromString).mock.lastCall[0];

test("the heap's growth is limited until the last work has ended, however it ends", async () => {
  const failing = withSmallHeap(async () => {
    await withSmallHeap(async () => {});
    expect(lastFlag()).toBe("--heap-growing-percent=50");
    // A Node that does not know the flag refuses to start.
    execFileSync(process.execPath, [lastFlag(), "--eval", "0"]);
    throw new Error("the fold failed");
  });
  await expect(failing).rejects.toThrow("the fold failed");
  expect(lastFlag()).toBe("--heap-growing-percent=0");
});
