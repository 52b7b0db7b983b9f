// Each step does what one pod needs now, without waiting for any process, and says when to look again.
import { statSync } from "node:fs";
import type { GameServer } from "../../shared/domain/entities.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { readTail, unlessMissing } from "./files.ts";
import { type Images, launchOf, POD_IP } from "./launch.ts";
import type { Pod } from "./pod.ts";
import { takenPort } from "./ports.ts";
import { lastLines } from "./rules/exit.ts";
import { announcedPorts, prepareSidecar } from "./sidecar.ts";

export interface StepContext extends ServiceContext {
  images: Images;
}

/** When to look again, if at all, on the monotonic clock. */
export type DueMs = number | undefined;

const SOON_MS = 50;
const SIDECAR_FIRST_STARTS = 3;
const SIDECAR_LISTENS_WITHIN_MS = 120_000;
const SIDECAR_FIRST_RETRY_MS = 100;
const SIDECAR_LONGEST_RETRY_MS = 5_000;
const SIDECAR_SETTLED_MS = 30_000;
const SIDECAR_GRACE_MS = 2_000;
const DEFAULT_GRACE_SECONDS = 30;

function fail(pod: Pod, reason: string, cause: string): undefined {
  pod.update({ failure: { reason, message: lastLines(cause) } });
}

async function startSidecar({ settings, clock }: StepContext, pod: Pod, server: GameServer): Promise<void> {
  pod.sidecarStarts = { count: pod.sidecarStarts.count + 1, lastMs: clock.monotonic() };
  await pod.start("sidecar", prepareSidecar(settings, server, pod.folder, pod.record.sidecarPorts));
}

async function startGame(context: StepContext, pod: Pod, server: GameServer): Promise<undefined> {
  const { uid: podUid, nodeName = "", sidecarPorts, hostPorts } = pod.record;
  if (!sidecarPorts) return;
  const taken = await takenPort(hostPorts);
  if (taken) return fail(pod, "PortInUse", `port ${taken} is held by another program on this machine`);
  const { addresses = [] } = context.reader.state.nodeNamed(nodeName) ?? {};
  const hostIp = addresses.find(({ type }) => type === "InternalIP")?.address ?? POD_IP;
  try {
    const launch = launchOf(server, context.images, { podUid, nodeName, hostIp, sidecarPorts });
    const { workingDir } = launch;
    if (workingDir && !unlessMissing(() => statSync(workingDir))?.isDirectory()) {
      return fail(pod, "StartError", `workingDir ${JSON.stringify(workingDir)} is not a folder on this machine`);
    }
    await pod.start("game", launch, { startedMs: context.clock.now() });
    pod.gameStartedMs = context.clock.monotonic();
  } catch (error) {
    return fail(pod, "StartError", `cannot start the game: ${messageOf(error)}`);
  }
}

/** The sidecar comes first, because the game is told its ports. */
export async function startStep(context: StepContext, pod: Pod, server: GameServer): Promise<DueMs> {
  const now = context.clock.monotonic();
  if (!pod.record.sidecarPorts) {
    const runs = pod.runs("sidecar");
    const sidecarPorts = runs ? announcedPorts(pod.folder) : undefined;
    if (!sidecarPorts) {
      pod.sidecarStarts.lastMs ??= now;
      const { count, lastMs } = pod.sidecarStarts;
      if (runs ? now - lastMs > SIDECAR_LISTENS_WITHIN_MS : count >= SIDECAR_FIRST_STARTS) {
        const output = lastLines(readTail(pod.folder.file("sidecar.log")));
        pod.update({ failure: { reason: "SidecarError", message: `the sidecar did not start: ${output}` } });
        return undefined;
      }
      if (!runs) await startSidecar(context, pod, server);
      return now + SOON_MS;
    }
    pod.update({ sidecarPorts });
  }
  return startGame(context, pod, server);
}

/** Starts a sidecar that has crashed again, on the ports that the game knows. */
export async function keepSidecarStep(context: StepContext, pod: Pod, server: GameServer): Promise<DueMs> {
  if (!pod.record.sidecarPorts || pod.runs("sidecar")) return undefined;
  const now = context.clock.monotonic();
  const { lastMs = -Infinity } = pod.sidecarStarts;
  if (now - lastMs > SIDECAR_SETTLED_MS) pod.sidecarStarts.count = 0;
  const dueMs = lastMs + Math.min(SIDECAR_FIRST_RETRY_MS * 2 ** pod.sidecarStarts.count, SIDECAR_LONGEST_RETRY_MS);
  if (now < dueMs) return dueMs;
  context.logger.warn({ key: server.key, output: pod.folder.file("sidecar.log") }, "the sidecar ended; restarting it");
  await startSidecar(context, pod, server);
  return undefined;
}

function graceMsOf({ spec }: GameServer): number {
  const seconds = Number(spec.template.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS);
  return 1_000 * (seconds >= 0 ? seconds : DEFAULT_GRACE_SECONDS);
}

/** The sidecar goes last, so that the game can use the SDK while it winds down. Undefined once nothing runs. */
export function stopStep({ clock }: StepContext, pod: Pod, server: GameServer): DueMs {
  const now = clock.monotonic();
  for (const role of ["game", "sidecar"] as const) {
    const field = role === "game" ? "terminatingMs" : "sidecarTerminatingMs";
    if (!pod.runs(role)) continue;
    if (pod.record[field] === undefined) {
      // Recorded first: many programs take a second SIGTERM as an order to quit at once.
      pod.update({ [field]: clock.now() });
      pod.signal(role, "SIGTERM");
    }
    // After a restart of the runtime the grace begins again: the wall clock cannot say how much of it has passed.
    const sinceMs = pod.stoppingSinceMs[role] ?? now;
    pod.stoppingSinceMs[role] = sinceMs;
    const killAtMs = sinceMs + (role === "game" ? graceMsOf(server) : SIDECAR_GRACE_MS);
    if (now >= killAtMs) {
      pod.signal(role, "SIGKILL");
      return now + SOON_MS;
    }
    if (pod.containers[role]?.supervised) return killAtMs;
    return Math.min(killAtMs, now + (now - sinceMs < 1_000 ? SOON_MS : 10 * SOON_MS));
  }
  return undefined;
}
