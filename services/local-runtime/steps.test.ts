import { describe, expect, onTestFinished, test } from "vitest";
import { temporaryFolder } from "../../test/support/folders.ts";
import { STEPS_MS, steppedClock } from "../../test/support/stepped-clock.ts";
import { readTail } from "./files.ts";
import { Pod } from "./pod.ts";
import { PodFolder } from "./pod-folder.ts";
import { startStep, stopStep } from "./steps.ts";

const server = { spec: { template: { spec: { terminationGracePeriodSeconds: 30 } } } };
const PATIENTLY = { timeout: 30_000 };

/** A pod with one process, which ignores SIGTERM. */
async function stubbornPod(role) {
  const folder = new PodFolder(temporaryFolder());
  const pod = new Pod(folder, { uid: "pod", server: { key: "gs/default/one", uid: "one" }, hostPorts: [] }, () => {});
  onTestFinished(() => pod.signal(role, "SIGKILL"));
  await pod.start(role, { command: ["sh", "-c", "trap '' TERM; echo up; exec sleep 600"], variables: {} });
  await expect.poll(() => readTail(folder.file(`${role}.log`)), PATIENTLY).toContain("up");
  return pod;
}

describe.each(STEPS_MS)("when the wall clock steps by %i ms", (stepMs) => {
  test("a game gets its whole grace period, and no more", async () => {
    const clock = steppedClock();
    const pod = await stubbornPod("game");
    stopStep({ clock }, pod, server);
    clock.step(stepMs);
    await clock.runFor(29_999);
    expect(stopStep({ clock }, pod, server)).toBe(30_000);
    expect(pod.runs("game")).toBe(true);
    await clock.runFor(1);
    stopStep({ clock }, pod, server);
    await expect.poll(() => pod.runs("game"), PATIENTLY).toBe(false);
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
