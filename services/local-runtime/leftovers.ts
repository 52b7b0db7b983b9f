import { sleep, systemClock } from "../../shared/support/clock.ts";
import { UserError } from "../../shared/support/errors.ts";
import { groupOf, PodFolder } from "./pod-folder.ts";
import type { ProcessGroup } from "./process-group.ts";

const GRACE_MS = 2_000;
const KILL_TAKES_AT_MOST_MS = 10_000;
const LOOK_EVERY_MS = 25;
const STOPPED = { reason: "Stopped", message: "its processes were ended because the local stack stopped" };

async function survivorsOf(groups: ProcessGroup[], signal: NodeJS.Signals, waitMs: number): Promise<ProcessGroup[]> {
  for (const group of groups) group.signal(signal);
  const deadline = systemClock.monotonic() + waitMs;
  for (;;) {
    const alive = groups.filter((group) => group.alive);
    if (alive.length === 0 || systemClock.monotonic() >= deadline) return alive;
    await sleep(systemClock, LOOK_EVERY_MS);
  }
}

/** Ends every process of every pod recorded under `directory`, which is `local.directory`. Stop the runtime first. */
export async function stopAllPods(directory: string): Promise<void> {
  const pods = PodFolder.all(directory).filter(({ record }) => record.retiredMs === undefined);
  const interrupted = pods.filter(
    ({ folder, record }) => !record.exit && !record.failure && folder.exitStatus === undefined,
  );
  const groups = pods.flatMap(({ record }) => [groupOf(record, "game") ?? [], groupOf(record, "sidecar") ?? []].flat());
  const stubborn = await survivorsOf(groups, "SIGTERM", GRACE_MS);
  const left = await survivorsOf(stubborn, "SIGKILL", KILL_TAKES_AT_MOST_MS);
  if (left.length > 0) {
    throw new UserError(`SIGKILL did not end the process groups ${left.map(({ leader }) => leader.pid).join(", ")}`);
  }
  // Otherwise the history would show a game that obeyed SIGTERM as one that chose to exit. It is written last, so
  // that a full disk cannot keep a process alive.
  for (const { folder, record } of interrupted) folder.write({ ...record, failure: STOPPED });
}

export const gamesRunIn = (directory: string): boolean =>
  PodFolder.all(directory).some(({ record }) => record.retiredMs === undefined && groupOf(record, "game")?.alive);
