// Deals with the pods in a runtime's folder while no runtime works on it, as when `up` starts and stops.
import { sleep, systemClock } from "../../shared/support/clock.ts";
import { UserError } from "../../shared/support/errors.ts";
import { type PodContainers, type PodDriver, ROLES, type Role } from "./driver.ts";
import { Pod } from "./pod.ts";
import { PodFolder } from "./pod-folder.ts";
import { processDriver } from "./processes/driver.ts";

const GRACE_MS = 2_000;
const KILL_TIMEOUT_MS = 10_000;
const POLL_MS = 25;
const STOPPED = { reason: "Stopped", message: "its processes were ended because the local stack stopped" };

interface ContainerRef {
  containers: PodContainers;
  role: Role;
}

/** Runs `work` on the pods under `directory` that have not been retired. */
async function withPods<T>(directory: string, driver: PodDriver, work: (pods: Pod[]) => T | Promise<T>): Promise<T> {
  const inUse = PodFolder.all(directory).filter(({ record }) => record.retiredMs === undefined);
  const pods = await Promise.all(inUse.map((stored) => Pod.attach(driver, stored)));
  try {
    return await work(pods);
  } finally {
    for (const pod of pods) pod.containers.detach();
  }
}

/** Resolves with the containers that are still running when the time is up. */
async function waitForEnd(targets: ContainerRef[], timeoutMs: number): Promise<ContainerRef[]> {
  const deadlineMs = systemClock.monotonic() + timeoutMs;
  for (;;) {
    const running = targets.filter(({ containers, role }) => containers.isRunning(role));
    if (running.length === 0 || systemClock.monotonic() >= deadlineMs) return running;
    await sleep(systemClock, POLL_MS);
  }
}

async function stopContainers(pods: Pod[]): Promise<void> {
  const all = pods.flatMap(({ containers }) => ROLES.map((role) => ({ containers, role })));
  await Promise.all(all.map(({ containers, role }) => containers.terminate(role)));
  const overdue = await waitForEnd(all, GRACE_MS);
  await Promise.all(overdue.map(({ containers, role }) => containers.kill(role)));
  const survivors = await waitForEnd(overdue, KILL_TIMEOUT_MS);
  if (survivors.length === 0) return;
  const names = survivors.map(({ containers, role }) => containers.describe(role));
  throw new UserError(`SIGKILL did not end ${names.join(", ")}`);
}

/** Ends every container of every pod under `directory`, which is `local.directory`. Stop the runtime first. */
export function stopAllPods(directory: string, driver = processDriver): Promise<void> {
  return withPods(directory, driver, async (pods) => {
    const interrupted: Pod[] = [];
    for (const pod of pods) {
      if (pod.hasEnded) continue;
      const { state } = await pod.containers.gameStatus();
      if (state !== "exited") interrupted.push(pod);
    }
    await stopContainers(pods);
    // Without this, the history would show a game that obeyed the request to stop as one that chose to exit. It is
    // written last, so that a full disk cannot keep a container alive.
    for (const pod of interrupted) pod.update({ failure: STOPPED });
  });
}

export function hasRunningGames(directory: string, driver = processDriver): Promise<boolean> {
  return withPods(directory, driver, (pods) => pods.some((pod) => pod.containers.isRunning("game")));
}
