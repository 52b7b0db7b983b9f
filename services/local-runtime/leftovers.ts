// Deals with the pods in a runtime's folder while no runtime works on it, as when `up` starts and stops.
import { sleep, systemClock } from "../../shared/support/clock.ts";
import { UserError } from "../../shared/support/errors.ts";
import { type PodContainers, ROLES, type Role } from "./driver.ts";
import { Drivers } from "./drivers.ts";
import { Pod } from "./pod.ts";
import { PodFolder, type StoredPod } from "./pod-folder.ts";

const GRACE_MS = 2_000;
const KILL_TIMEOUT_MS = 10_000;
const POLL_MS = 25;
const STOPPED = { reason: "Stopped", message: "its processes were ended because the local stack stopped" };

interface ContainerRef {
  containers: PodContainers;
  role: Role;
}

const processPods = (directory: string) =>
  PodFolder.inUse(directory).filter(({ record }) => record.driver !== "docker");
const dockerPods = (directory: string) => PodFolder.inUse(directory).filter(({ record }) => record.driver === "docker");

async function withPods<T>(drivers: Drivers, stored: StoredPod[], work: (pods: Pod[]) => T | Promise<T>): Promise<T> {
  const pods = await Promise.all(stored.map(async (pod) => Pod.attach(await drivers.named(pod.record.driver), pod)));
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

async function stopPods(pods: Pod[]): Promise<void> {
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
}

/** Ends the pods that run as processes under `directory`, which is `local.directory`. Stop the runtime first. */
export function stopProcessPods(directory: string): Promise<void> {
  return withPods(new Drivers({ directory }), processPods(directory), stopPods);
}

/** Ends and removes every container in Docker that is labelled with `directory`, and resolves with their number. */
export async function stopDockerPods(directory: string): Promise<number> {
  const drivers = new Drivers({ directory });
  const docker = await drivers.docker();
  // This comes first, so that an engine that is away is named as the cause.
  const count = await docker.countContainers();
  await withPods(drivers, dockerPods(directory), async (pods) => {
    await stopPods(pods);
    for (const pod of pods) {
      // The exit code of a game that had ended by itself would go with its container.
      await pod.checkGame(undefined);
      await pod.containers.cleanUp();
      // The next runtime then needs no engine to learn that they are gone.
      pod.update({ game: undefined, sidecar: undefined });
    }
  });
  await docker.removeAll();
  return count;
}

/** How many pods have containers in Docker, going by their records. */
export const countDockerPods = (directory: string): number =>
  dockerPods(directory).filter((pod) => ROLES.some((role) => pod.record[role])).length;

export async function stopAllPods(directory: string): Promise<void> {
  await stopProcessPods(directory);
  if (countDockerPods(directory) > 0) await stopDockerPods(directory);
}

export function hasRunningGames(directory: string): Promise<boolean> {
  const anyRuns = (pods: Pod[]) => pods.some((pod) => pod.containers.isRunning("game"));
  return withPods(new Drivers({ directory }), PodFolder.inUse(directory), anyRuns);
}
