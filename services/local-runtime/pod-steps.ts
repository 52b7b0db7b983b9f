// The steps of a pod's life. Each does what one pod needs now, without waiting for a container to come up or to end,
// and says when to look again.
import type { GameServer } from "../../shared/domain/entities.ts";
import { firstPortInUse } from "../../shared/local/ports.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { DriverUnavailableError, type Role, StartRefusedError } from "./driver.ts";
import type { Pod } from "./pod.ts";
import type { SidecarPorts } from "./pod-folder.ts";
import { lastLines } from "./rules/output.ts";

/** When to look again, if at all, on the monotonic clock. */
export type DueMs = number | undefined;

const FAST_POLL_MS = 50;
const SLOW_POLL_MS = 500;
/** Most containers stop within this time of being asked, so they are polled fast for that long. */
const USUAL_STOP_MS = 1_000;
const DEFAULT_GRACE_SECONDS = 30;

const SIDECAR_START_ATTEMPTS = 3;
const SIDECAR_START_TIMEOUT_MS = 120_000;
const SIDECAR_FIRST_BACKOFF_MS = 100;
const SIDECAR_LONGEST_BACKOFF_MS = 5_000;
const SIDECAR_BACKOFF_RESET_MS = 30_000;
const SIDECAR_GRACE_MS = 2_000;

/** The field of a pod's record that says when each container was asked to stop. */
const TERMINATING_FIELD = { game: "terminatingMs", sidecar: "sidecarTerminatingMs" } as const;

/** Starts the sidecar, and once that listens, the game, which must be told the sidecar's ports. */
export async function startStep(context: ServiceContext, pod: Pod, server: GameServer): Promise<DueMs> {
  let { sidecarPorts } = pod.record;
  if (!sidecarPorts) {
    const isRunning = pod.containers.isRunning("sidecar");
    if (isRunning) sidecarPorts = await pod.containers.sidecarPorts(server);
    if (!sidecarPorts) return bringUpSidecar(context, pod, server, isRunning);
    pod.update({ sidecarPorts });
  }
  await startGame(context, pod, server, sidecarPorts);
  return undefined;
}

/** For a sidecar that has never listened: starts it, waits for it, or gives the pod up. */
async function bringUpSidecar(
  context: ServiceContext,
  pod: Pod,
  server: GameServer,
  isRunning: boolean,
): Promise<DueMs> {
  const now = context.clock.monotonic();
  // The wait for an adopted sidecar begins now.
  pod.sidecarStarts.lastMs ??= now;
  const { count, lastMs } = pod.sidecarStarts;
  const hasTimedOut = isRunning && now - lastMs > SIDECAR_START_TIMEOUT_MS;
  const keepsCrashing = !isRunning && count >= SIDECAR_START_ATTEMPTS;
  if (hasTimedOut || keepsCrashing) {
    const output = lastLines(await pod.containers.lastOutput("sidecar"));
    pod.update({ failure: { reason: "SidecarError", message: `the sidecar did not start: ${output}` } });
    return undefined;
  }
  if (!isRunning && (await hasFreePorts(pod, "sidecar"))) await startSidecar(context, pod, server);
  return now + FAST_POLL_MS;
}

function fail(pod: Pod, reason: string, cause: string): void {
  pod.update({ failure: { reason, message: lastLines(cause) } });
}

/** Fails the pod if the container that is about to start needs a port that is taken. */
async function hasFreePorts(pod: Pod, role: Role): Promise<boolean> {
  if (role !== pod.containers.portHolder) return true;
  const portInUse = await firstPortInUse(pod.record.hostPorts);
  if (portInUse) fail(pod, "PortInUse", `port ${portInUse} is held by another program on this machine`);
  return !portInUse;
}

async function startSidecar({ settings, clock }: ServiceContext, pod: Pod, server: GameServer): Promise<void> {
  pod.sidecarStarts.count += 1;
  pod.sidecarStarts.lastMs = clock.monotonic();
  try {
    await pod.containers.startSidecar({
      server,
      settings,
      ports: pod.record.sidecarPorts,
      saveHandle: (sidecar) => pod.update({ sidecar }),
    });
  } catch (error) {
    const isUnableToBegin = error instanceof DriverUnavailableError && pod.record.startedMs === undefined;
    if (!(error instanceof StartRefusedError || isUnableToBegin)) throw error;
    fail(pod, "SidecarError", error.message);
  }
}

async function startGame(
  { settings, clock, reader }: ServiceContext,
  pod: Pod,
  server: GameServer,
  sidecarPorts: SidecarPorts,
): Promise<void> {
  if (!(await hasFreePorts(pod, "game"))) return;
  const { nodeName = "" } = pod.record;
  const internalIp = reader.state.nodeNamed(nodeName)?.addresses.find(({ type }) => type === "InternalIP");
  const startedMs = clock.now();
  try {
    await pod.containers.startGame({
      server,
      settings,
      nodeName,
      hostIp: internalIp?.address ?? pod.containers.podIp,
      sidecarPorts,
      saveHandle: (game) => pod.update({ startedMs, game }),
    });
    pod.gameStartedMs = clock.monotonic();
  } catch (error) {
    const cause = error instanceof StartRefusedError ? error.message : `cannot start the game: ${messageOf(error)}`;
    fail(pod, "StartError", cause);
  }
}

/** Starts a sidecar again if it has crashed, on the ports that the game knows. */
export async function restartSidecarStep(context: ServiceContext, pod: Pod, server: GameServer): Promise<DueMs> {
  if (pod.containers.isRunning("sidecar")) return undefined;
  // A rebuilt record lacks the ports. But if the game's own ports went with the sidecar, its driver must get to say so.
  if (!pod.record.sidecarPorts && pod.containers.portHolder !== "sidecar") return undefined;
  const now = context.clock.monotonic();
  const { lastMs = -Infinity } = pod.sidecarStarts;
  if (now - lastMs > SIDECAR_BACKOFF_RESET_MS) pod.sidecarStarts.count = 0;
  const backoffMs = Math.min(SIDECAR_FIRST_BACKOFF_MS * 2 ** pod.sidecarStarts.count, SIDECAR_LONGEST_BACKOFF_MS);
  if (now < lastMs + backoffMs) return lastMs + backoffMs;
  const { sidecar: ended } = pod.record;
  await startSidecar(context, pod, server);
  const output = pod.containers.outputLocation("sidecar");
  if (pod.record.sidecar !== ended)
    context.logger.warn({ key: server.key, output }, "the sidecar ended; restarting it");
  return undefined;
}

/** Frees the ports of a pod whose game has ended, or that has failed. */
export async function releasePortsStep(context: ServiceContext, pod: Pod): Promise<DueMs> {
  const { containers } = pod;
  // Whatever the game has left behind would keep its ports.
  await containers.kill("game");
  if (containers.portHolder !== "sidecar" || !containers.isRunning("sidecar")) return undefined;
  return stopContainer(context, pod, "sidecar", SIDECAR_GRACE_MS);
}

/** The sidecar goes last, so that the game can use the SDK while it winds down. Undefined once nothing runs. */
export async function stopStep(context: ServiceContext, pod: Pod, server: GameServer): Promise<DueMs> {
  if (pod.containers.isRunning("game")) return stopContainer(context, pod, "game", graceMsOf(server));
  if (pod.containers.isRunning("sidecar")) return stopContainer(context, pod, "sidecar", SIDECAR_GRACE_MS);
  return undefined;
}

function graceMsOf({ spec }: GameServer): number {
  const seconds = Number(spec.template.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS);
  return 1_000 * (seconds >= 0 ? seconds : DEFAULT_GRACE_SECONDS);
}

/** Asks the container to stop, and kills it once its grace period is over. */
async function stopContainer({ clock }: ServiceContext, pod: Pod, role: Role, graceMs: number): Promise<number> {
  const now = clock.monotonic();
  const field = TERMINATING_FIELD[role];
  if (pod.record[field] === undefined) {
    // This is recorded first, because many programs take a second request to stop as an order to quit at once.
    pod.update({ [field]: clock.now() });
    await pod.containers.terminate(role);
  }
  // After a restart of the runtime the grace begins again, as the wall clock cannot say how much of it has passed.
  const sinceMs = pod.stoppingSinceMs[role] ?? now;
  pod.stoppingSinceMs[role] = sinceMs;
  const killAtMs = sinceMs + graceMs;
  if (now >= killAtMs) {
    await pod.containers.kill(role);
    return now + (now - killAtMs < USUAL_STOP_MS ? FAST_POLL_MS : SLOW_POLL_MS);
  }
  if (!pod.containers.needsPolling(role)) return killAtMs;
  const pollMs = now - sinceMs < USUAL_STOP_MS ? FAST_POLL_MS : SLOW_POLL_MS;
  return Math.min(killAtMs, now + pollMs);
}
