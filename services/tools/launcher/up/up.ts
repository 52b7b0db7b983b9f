// `matchyard up`: NATS and every service of a local stack, until the process is told to stop.

import { existsSync, rmSync } from "node:fs";
import { stat } from "node:fs/promises";
import { readManifests } from "../../../../shared/agones/manifest.ts";
import { BLANK_BESIDE_PODS, isBlankLog, recoveryOf } from "../../../../shared/domain/recovery.ts";
import type { State } from "../../../../shared/domain/state.ts";
import { recoverableDamageError } from "../../../../shared/log/errors.ts";
import { RecentMatches } from "../../../../shared/log/recent-matches.ts";
import { aborted, stopSignal } from "../../../../shared/service/signals.ts";
import { givenSettings } from "../../../../shared/settings/load.ts";
import type { Settings } from "../../../../shared/settings/settings.ts";
import { countDockerPods, hasRunningGames, stopProcessPods } from "../../../local-runtime/leftovers.ts";
import { applyFiles } from "../../cli/commands/apply.ts";
import { endpointsFile } from "../../cli/endpoints.ts";
import { readUserFiles } from "../../cli/files.ts";
import { type SettingOptions, settingSources } from "../../cli/setting-sources.ts";
import { serveHealth } from "../health.ts";
import { Host } from "../host.ts";
import { ProcessMetrics } from "../metrics/process.ts";
import { dataPathsOf, makeDataFolder, writePrivateJson } from "./data-folder.ts";
import { lockDataFolder } from "./lock.ts";
import { stackLogger } from "./logger.ts";
import { stopOrphanedNats, superviseNats } from "./nats-supervisor.ts";
import { withPreviousGatewayPort } from "./saved-ports.ts";
import { stackSettings } from "./settings.ts";
import { startServices } from "./start-services.ts";
import { farewell, welcome } from "./welcome.ts";

export interface UpOptions extends SettingOptions {
  data: string;
  anyPorts?: boolean;
  file?: string[];
}

type Cleanup = () => void | Promise<void>;

/** Runs them from last to first. One that fails does not keep the rest from running. */
async function cleanUp([first, ...later]: Cleanup[]): Promise<void> {
  if (!first) return;
  try {
    await cleanUp(later);
  } finally {
    await first();
  }
}

async function isPipe(path: string): Promise<boolean> {
  if (path === "-") return true;
  const stats = await stat(path).catch(() => undefined);
  return stats !== undefined && !stats.isFile() && !stats.isDirectory();
}

/** Rejects if a file cannot be read or is wrong. A pipe can be read only once, so it is checked when it is applied. */
async function checkManifests(paths: readonly string[]): Promise<void> {
  for (const path of paths) {
    if (await isPipe(path)) continue;
    for (const { fileName, bytes } of await readUserFiles([path])) {
      readManifests(bytes, { fileName, maxListItems: Infinity, onSkipped() {} });
    }
  }
}

/**
 * Whether no start has succeeded since the log was recovered. A start that fails has written to the log, so the log
 * alone cannot tell the next one, and a file is left for it.
 */
function followsRecovery(state: State, data: string): boolean {
  const { recovered } = dataPathsOf(data);
  if (recoveryOf(state)?.position === state.position) writePrivateJson(recovered, { log: state.logId });
  return existsSync(recovered);
}

function serveHealthOf(host: Host, settings: Settings): ReturnType<typeof serveHealth> {
  const notReadyReason = () => host.notReadyReason;
  const processMetrics = new ProcessMetrics({ name: "up", notReadyReason, reader: () => host.reader });
  const metrics = async () => (await processMetrics.text()) + (await host.metrics());
  return serveHealth(settings, notReadyReason, metrics, () => host.complaints);
}

export async function up(options: UpOptions): Promise<void> {
  const { data, anyPorts = false, file: files = [] } = options;
  const given = givenSettings(await settingSources(options));
  await checkManifests(files);
  const layout = dataPathsOf(data);
  const removeEndpoints = () => rmSync(endpointsFile(data), { force: true });

  const signal = stopSignal();
  const cleanups: Cleanup[] = [];
  try {
    makeDataFolder(data);
    cleanups.push(await lockDataFolder(data));
    removeEndpoints();
    let settings = stackSettings(given, data, anyPorts);
    const logger = stackLogger(layout.log, settings["log.level"]);
    const runtimeDirectory = settings["local.directory"];

    // Containers are kept for the next `up`, however this one ends, so the user must hear of them.
    cleanups.push(() => {
      const kept = countDockerPods(runtimeDirectory);
      if (kept > 0) console.log(farewell(data, kept, given["local.directory"]));
    });

    await stopOrphanedNats(layout.nats);
    if (!settings["nats.url"]) {
      const nats = await superviseNats({ directory: layout.nats, token: settings["nats.token"], logger, signal });
      cleanups.push(nats.stop);
      settings = { ...settings, "nats.url": nats.url };
    }

    const host = await Host.open(settings, logger, signal, { onDamage: "throw", onReader: RecentMatches.of });
    // Pods outlive their runtime by design, so `up` ends the processes itself, once the host cannot start more.
    let stopsPodsAtExit = false;
    cleanups.push(async () => {
      if (stopsPodsAtExit) await stopProcessPods(runtimeDirectory);
    });
    cleanups.push(() => host.stop());

    // The processes that a killed run left are ended, unless the log has just been recovered for their sake.
    const gamesAreRunning = await hasRunningGames(runtimeDirectory);
    const { state } = host.reader;
    if (gamesAreRunning && isBlankLog(state)) throw recoverableDamageError(BLANK_BESIDE_PODS);
    if (!followsRecovery(state, data)) {
      stopsPodsAtExit = true;
      await stopProcessPods(runtimeDirectory);
    } else if (gamesAreRunning && given["gateway.port"] === undefined) {
      settings = await withPreviousGatewayPort(settings, data);
    }

    const serviceEndpoints = await startServices(host, settings, data, signal);
    const health = await serveHealthOf(host, settings);
    cleanups.push(health.stop);
    const endpoints = { ...serviceEndpoints, metrics: `${health.url}/metrics` };

    // A read of standard input that has not ended would keep the process alive.
    if (files.includes("-")) cleanups.push(() => void process.stdin.destroy());
    await Promise.race([applyFiles(endpoints, files), aborted(signal)]);
    signal.throwIfAborted();

    // The start has succeeded, so pods that were kept for a recovery now end with the stack, like any others.
    stopsPodsAtExit = true;
    rmSync(layout.recovered, { force: true });
    cleanups.push(removeEndpoints);
    writePrivateJson(endpointsFile(data), endpoints);
    logger.info({ endpoints: { ...endpoints, token: undefined, readToken: undefined } }, "ready");
    console.log(welcome(data, endpoints, host.reader.state));

    await aborted(signal);
    logger.info("stopping");
    console.log("Stopping");
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    await cleanUp(cleanups);
  }
}
