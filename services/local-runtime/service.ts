import { setMaxListeners } from "node:events";
import { BLANK_BESIDE_PODS, isBlank } from "../../shared/domain/recovery.ts";
import { EXAMPLE_IMAGE, localImagesPolicy } from "../../shared/local/images.ts";
import { readSuspectedNodes } from "../../shared/service/read-suspected-nodes.ts";
import type { RunningService, ServiceContext, StartService } from "../../shared/service/service.ts";
import { sleep } from "../../shared/support/clock.ts";
import { messageOf, UserError } from "../../shared/support/errors.ts";
import { answerDrills } from "./drills.ts";
import { gamesRunIn } from "./leftovers.ts";
import { type Lock, tryLock } from "./lock.ts";
import { Nodes } from "./nodes.ts";
import { Pods } from "./pods.ts";
import { compiled } from "./sidecar.ts";

const LOCK_RETRY_MS = 500;

/** Takes over the folder's nodes and pods. Returns what stops the work, which leaves every process running. */
async function takeOver(context: ServiceContext, lock: Lock, signal: AbortSignal): Promise<() => Promise<void>> {
  const { settings, writer, nats } = context;
  const patiently = { timeoutMs: Number.POSITIVE_INFINITY, signal };
  const example = [process.execPath, compiled("infra/example/game.js")];
  const images = { [EXAMPLE_IMAGE]: example, ...settings["local.images"] };
  let pods: Pods | undefined;
  let reading: RunningService | undefined;
  let stopDrills = () => {};
  const stop = async () => {
    stopDrills();
    await reading?.stop();
    await pods?.stop();
    lock.release();
  };
  if (isBlank(context.reader.state) && gamesRunIn(settings["local.directory"])) {
    context.reader.condemn(BLANK_BESIDE_PODS);
    lock.release();
    return async () => {};
  }
  try {
    // Besides logging the names, this catches up with all that the last holder of the lock did.
    await writer.commit(localImagesPolicy.rule, { images: Object.keys(images).sort() }, patiently);
    const nodes = new Nodes(context);
    await nodes.register(patiently);
    reading = readSuspectedNodes(context, async (name) => nodes.read(name));
    stopDrills = answerDrills(context, nodes, patiently);
    // Once NATS has the subscription, a drill from another connection cannot miss it.
    await nats.flush().catch(() => {});
    pods = new Pods({ ...context, images }, nodes.schedulable, patiently);
    await pods.start();
    return stop;
  } catch (error) {
    await stop();
    throw error;
  }
}

function lockOrExplain(directory: string): Lock | undefined {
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
  setMaxListeners(0, signal);
  let stopWork: (() => Promise<void>) | undefined;

  async function tryToTakeOver(): Promise<void> {
    const lock = lockOrExplain(directory);
    stopWork = lock && (await takeOver(context, lock, signal));
  }

  async function standBy(): Promise<void> {
    logger.info({ directory }, "another local runtime holds the folder; standing by");
    while (!stopWork) {
      await sleep(clock, LOCK_RETRY_MS, signal);
      if (signal.aborted) return;
      await tryToTakeOver().catch((error: unknown) => {
        if (!signal.aborted) logger.warn({ directory, cause: messageOf(error) }, "cannot take over the folder");
      });
    }
    logger.info({ directory }, "took over the folder");
  }

  await tryToTakeOver();
  const standingBy = stopWork ? undefined : standBy();
  return {
    notReadyReason: () => (stopWork ? undefined : "another local runtime holds local.directory"),
    async stop() {
      stopping.abort();
      await standingBy;
      await stopWork?.();
    },
  };
};
