import { describe, expect, test } from "vitest";
import { temporaryFolder } from "../../test/support/folders.ts";
import { STEPS_MS, steppedClock } from "../../test/support/stepped-clock.ts";
import { Pod } from "./pod.ts";
import { PodFolder } from "./pod-folder.ts";
import { startStep, stopStep } from "./pod-steps.ts";
import { StartSlots } from "./start-slots.ts";

const server = { spec: { template: { spec: { terminationGracePeriodSeconds: 30 } } } };

/** A pod with one container, which never listens and ignores requests to stop. Its driver runs nothing. */
function stubbornPod(role) {
  const running = new Set([role]);
  const containers = {
    isRunning: (asked) => running.has(asked),
    needsPolling: () => false,
    sidecarPorts: async () => undefined,
    lastOutput: async () => "",
    terminate: async () => {},
    kill: async (asked) => void running.delete(asked),
  };
  const record = { uid: "pod", server: { key: "gs/default/one", uid: "one" }, hostPorts: [] };
  return Pod.attach({ attach: async () => containers }, { folder: new PodFolder(temporaryFolder()), record });
}

describe.each(STEPS_MS)("when the wall clock steps by %i ms", (stepMs) => {
  test("a game gets its whole grace period, and no more", async () => {
    const clock = steppedClock();
    const pod = await stubbornPod("game");
    await stopStep({ clock }, pod, server);
    clock.step(stepMs);
    await clock.runFor(29_999);
    expect(await stopStep({ clock }, pod, server)).toBe(30_000);
    expect(pod.containers.isRunning("game")).toBe(true);
    await clock.runFor(1);
    await stopStep({ clock }, pod, server);
    expect(pod.containers.isRunning("game")).toBe(false);
  });

  test("a sidecar gets two minutes to listen", async () => {
    const clock = steppedClock();
    const pod = await stubbornPod("sidecar");
    const failureAfter = async (durationMs) => {
      await clock.runFor(durationMs);
      await startStep({ clock }, pod, server);
      return pod.record.failure?.reason;
    };
    await failureAfter(0);
    clock.step(stepMs);
    expect([await failureAfter(120_000), await failureAfter(1)]).toEqual([undefined, "SidecarError"]);
  });
});

test("a start slot passes to the pod that has waited longest", () => {
  const woken = [];
  const slots = new StartSlots(1, (key) => woken.push(key));
  expect(["a", "b", "c", "d"].map((key) => slots.acquire(key))).toEqual([true, false, false, false]);
  slots.release("b");
  slots.release("a");
  expect(woken).toEqual(["c"]);
  expect(["d", "c"].map((key) => slots.acquire(key))).toEqual([false, true]);
});
