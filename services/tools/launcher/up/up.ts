import { existsSync, rmSync } from "node:fs";
import { BLANK_BESIDE_PODS, isBlank, recoveryOf } from "../../../../shared/domain/recovery.ts";
import { withAdvice } from "../../../../shared/log/errors.ts";
import { aborted, stopSignal } from "../../../../shared/service/signals.ts";
import { givenSettings } from "../../../../shared/settings/load.ts";
import { gamesRunIn, stopAllPods } from "../../../local-runtime/leftovers.ts";
import { applyFiles } from "../../cli/commands/apply.ts";
import { endpointsFile } from "../../cli/endpoints.ts";
import { type SettingOptions, settingSources } from "../../cli/setting-sources.ts";
import { serveHealth } from "../health.ts";
import { Host } from "../host.ts";
import { ProcessMetrics } from "../metrics/process.ts";
import { checkFiles } from "./check-files.ts";
import { layoutOf, makeDataFolder, writePrivately } from "./folder.ts";
import { onEarlierGatewayPort } from "./kept-ports.ts";
import { lockFolder } from "./lock.ts";
import { stackLogger } from "./logger.ts";
import { runOwnNats, stopOrphanedNats } from "./own-nats.ts";
import { raiseAtStart } from "./raise-at-start.ts";
import { stackSettings } from "./settings.ts";
import { startServices } from "./start-services.ts";
import { welcome } from "./welcome.ts";

export interface UpOptions extends SettingOptions {
  data: string;
  anyPorts?: boolean;
  file?: string[];
}

type Undo = () => void | Promise<void>;

/** Last to first. One that fails does not keep the rest from running. */
async function undoAll([first, ...later]: Undo[]): Promise<void> {
  if (!first) return;
  try {
    await undoAll(later);
  } finally {
    await first();
  }
}

export async function up(options: UpOptions): Promise<void> {
  const { data, anyPorts = false, file = [] } = options;
  const given = givenSettings(await settingSources(options));
  await checkFiles(file);
  const layout = layoutOf(data);
  const removeEndpoints = () => rmSync(endpointsFile(data), { force: true });

  const signal = stopSignal();
  const undo: Undo[] = [];
  try {
    makeDataFolder(data);
    undo.push(await lockFolder(data));
    removeEndpoints();
    let settings = stackSettings(given, data, anyPorts);
    const logger = stackLogger(layout.log, settings["log.level"]);
    const stopPods = () => stopAllPods(settings["local.directory"]);
    await stopOrphanedNats(layout.nats);

    if (!settings["nats.url"]) {
      const nats = await runOwnNats({ directory: layout.nats, token: settings["nats.token"], logger, signal });
      undo.push(nats.stop);
      settings = { ...settings, "nats.url": nats.url };
    }
    const host = await Host.open(settings, logger, signal, "throw");
    let ownsPods = false;
    // Pods outlive their runtime by design, so they are ended here, once nothing can start another.
    undo.push(
      () => (ownsPods ? stopPods() : undefined),
      () => host.stop(),
    );
    const { state } = host.reader;
    const gamesRun = gamesRunIn(settings["local.directory"]);
    if (isBlank(state) && gamesRun) throw withAdvice(BLANK_BESIDE_PODS);
    // What a killed run left is ended, unless the log has just been recovered for the sake of it.
    // A start that fails has written to the log, so the file is what tells the next one.
    if (recoveryOf(state)?.position === state.position) writePrivately(layout.recovered, { log: state.logId });
    const keepsPods = existsSync(layout.recovered);
    if (keepsPods && gamesRun && given["gateway.port"] === undefined)
      settings = await onEarlierGatewayPort(settings, data);
    ownsPods = !keepsPods;
    if (!keepsPods) await stopPods();
    const served = await startServices(host, settings, data, signal);
    // Only now, so that a start that fails leaves a log on which the previous release still runs.
    await host.start("up", raiseAtStart, settings);
    const notReadyReason = () => host.notReadyReason;
    const own = new ProcessMetrics({ name: "up", notReadyReason, reader: () => host.reader });
    const metrics = async () => (await own.text()) + (await host.metrics());
    const health = await serveHealth(settings, notReadyReason, metrics, () => host.complaints);
    undo.push(health.stop);
    const endpoints = { ...served, metrics: `${health.url}/metrics` };
    if (file.includes("-")) undo.push(() => void process.stdin.destroy());
    await Promise.race([applyFiles(endpoints, file), aborted(signal)]);
    signal.throwIfAborted();

    ownsPods = true;
    rmSync(layout.recovered, { force: true });
    undo.push(removeEndpoints);
    writePrivately(endpointsFile(data), endpoints);
    logger.info({ endpoints: { ...endpoints, token: undefined, readToken: undefined } }, "ready");
    console.log(welcome(data, endpoints, host.reader.state));
    await aborted(signal);
    logger.info("stopping");
    console.log("Stopping");
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    await undoAll(undo);
  }
}
