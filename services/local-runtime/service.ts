// The local runtime stands in for Kubernetes on one machine. One runtime works on a folder, and any other stands by.
import { setMaxListeners } from "node:events";
import { BLANK_BESIDE_PODS, isBlankLog } from "../../shared/domain/recovery.ts";
import { localImagesPolicy } from "../../shared/local/images.ts";
import { type Lock, tryLock } from "../../shared/local/lock.ts";
import { readSuspectedNodes } from "../../shared/service/read-suspected-nodes.ts";
import type { RunningService, ServiceContext, StartService } from "../../shared/service/service.ts";
import { sleep } from "../../shared/support/clock.ts";
import { messageOf, UserError } from "../../shared/support/errors.ts";
import { Drivers } from "./drivers.ts";
import { hasRunningGames } from "./leftovers.ts";
import { serveLogs } from "./logs.ts";
import { Nodes, serveDrills } from "./nodes.ts";
import { PodController } from "./pod-controller.ts";
import { imageCommands } from "./processes/driver.ts";

const LOCK_RETRY_MS = 500;

/** Stops the runtime's work and releases the folder. Every pod is left running. */
type StopWork = () => Promise<void>;

/** Takes over the nodes and pods of the folder that `lock` is for. */
async function takeOver(context: ServiceContext, lock: Lock, signal: AbortSignal): Promise<StopWork> {
  const { settings, reader, writer, nats, logger } = context;
  const directory = settings["local.directory"];
  const isLogged = (podUid: string) => [...reader.state.all("gs")].some(({ pod }) => pod?.uid === podUid && !pod.gone);
  const drivers = new Drivers({ directory, runtime: { gatewayUrl: settings["gateway.url"], logger, isLogged } });
  const withoutTimeout = { timeoutMs: Number.POSITIVE_INFINITY, signal };
  let pods: PodController | undefined;
  let nodeReads: RunningService | undefined;
  let stopDrills: (() => void) | undefined;
  const stop = async () => {
    stopDrills?.();
    await nodeReads?.stop();
    await pods?.stop();
    await drivers.close();
    lock.release();
  };
  try {
    if (isBlankLog(reader.state) && (await hasRunningGames(directory))) {
      reader.reportDamage(BLANK_BESIDE_PODS);
      lock.release();
      return async () => {};
    }
    // Besides logging the names, this catches up with all that the last holder of the lock did.
    const policy = { images: Object.keys(imageCommands(settings)).sort(), driver: settings["local.driver"] };
    await writer.commit(localImagesPolicy.rule, policy, withoutTimeout);
    const nodes = new Nodes(context);
    await nodes.register(withoutTimeout);
    nodeReads = readSuspectedNodes(context, async (name) => nodes.read(name));
    stopDrills = serveDrills(context, nodes, withoutTimeout);
    // Once NATS has the subscription, a drill from another connection cannot miss it.
    await nats.flush().catch(() => {});
    pods = new PodController(context, drivers, nodes.schedulable, withoutTimeout);
    await pods.start();
    return stop;
  } catch (error) {
    await stop();
    throw error;
  }
}

function tryLockDirectory(directory: string): Lock | undefined {
  try {
    return tryLock(directory);
  } catch (error) {
    throw new UserError(`cannot use local.directory: ${messageOf(error)}`);
  }
}

export const start: StartService = async (context): Promise<RunningService> => {
  const { settings, logger, clock } = context;
  if (!settings["gateway.secret"]) throw new UserError("set gateway.secret to the secret that the sdk-gateway has");
  const directory = settings["local.directory"];
  const stopping = new AbortController();
  const { signal } = stopping;
  // Every report that is under way listens to this signal.
  setMaxListeners(0, signal);
  /** Set once this runtime has the folder. */
  let stopWork: StopWork | undefined;

  async function tryToTakeOver(): Promise<void> {
    const lock = tryLockDirectory(directory);
    if (lock) stopWork = await takeOver(context, lock, signal);
  }

  async function standBy(): Promise<void> {
    logger.info({ directory }, "another local runtime holds the folder; standing by");
    while (!stopWork) {
      await sleep(clock, LOCK_RETRY_MS, signal);
      if (signal.aborted) return;
      try {
        await tryToTakeOver();
      } catch (error) {
        if (!signal.aborted) logger.warn({ directory, cause: messageOf(error) }, "cannot take over the folder");
      }
    }
    logger.info({ directory }, "took over the folder");
  }

  await tryToTakeOver();
  const standingBy = stopWork ? undefined : standBy();
  const stopLogs = serveLogs(context);
  return {
    notReadyReason: () => (stopWork ? undefined : "another local runtime holds local.directory"),
    async stop() {
      stopLogs();
      stopping.abort();
      await standingBy;
      await stopWork?.();
    },
  };
};
