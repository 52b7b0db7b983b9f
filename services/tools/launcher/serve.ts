import type { Logger } from "pino";
import type { Reader } from "../../../shared/log/reader.ts";
import { createLogger } from "../../../shared/service/logger.ts";
import type { RunningService } from "../../../shared/service/service.ts";
import { aborted, stopSignal } from "../../../shared/service/signals.ts";
import { givenSettings } from "../../../shared/settings/load.ts";
import { agonesPingSettings } from "../../../shared/settings/sections/ping.ts";
import { DEFAULT_SETTINGS, type Settings } from "../../../shared/settings/settings.ts";
import { systemClock } from "../../../shared/support/clock.ts";
import { withSmallHeap } from "../../../shared/support/heap.ts";
import { type SettingOptions, settingSources } from "../cli/setting-sources.ts";
import { serveHealth } from "./health.ts";
import { ProcessMetrics } from "./metrics/process.ts";
import { loadService } from "./services.ts";

type Launched = RunningService & { complaints?(): string[] };

type Launch = (
  settings: Settings,
  logger: Logger,
  signal: AbortSignal,
  onReader: (reader: Reader) => void,
) => Promise<Launched>;

async function onTheLog(name: string): Promise<Launch> {
  const start = await loadService(name);
  const { Host } = await import("./host.ts");
  const matches = ["api", "archivist"].includes(name)
    ? await import("../../../shared/log/recent-matches.ts")
    : undefined;
  return async (settings, logger, signal, onReader) => {
    const onOpen: typeof onReader = (reader) => {
      // These two collect ended matches from the first record that they read.
      matches?.RecentMatches.of(reader);
      onReader(reader);
    };
    const host = await withSmallHeap(() => Host.open(settings, logger, signal, "wait", onOpen));
    const { endpoints } = await host.start(name, start, settings).catch(async (error: unknown) => {
      await host.stop();
      throw error;
    });
    return {
      endpoints,
      notReadyReason: () => host.notReadyReason,
      complaints: () => host.complaints,
      metrics: () => host.metrics(),
      stop: () => host.stop(),
    };
  };
}

const launchPing: Launch = async (settings, logger) =>
  (await import("../../ping/service.ts")).start({
    settings,
    logger: logger.child({ service: "ping" }),
    clock: systemClock,
  });

export async function serve(name: string, options: SettingOptions): Promise<void> {
  const signal = stopSignal();
  const isPing = name === "ping";
  const settings: Settings = {
    ...DEFAULT_SETTINGS,
    ...(isPing && agonesPingSettings(process.env)),
    ...givenSettings(await settingSources(options)),
  };
  const launch = isPing ? launchPing : await onTheLog(name);
  const logger = createLogger(settings["log.level"]);
  let service: Launched | undefined;
  let reader: Reader | undefined;
  const whileStarting = () =>
    reader?.damage ? `the log is damaged: ${reader.damage.message}` : (reader?.newer?.message ?? "starting");
  const notReadyReason = () => (service ? service.notReadyReason?.() : whileStarting());
  const own = new ProcessMetrics({ name, notReadyReason, reader: () => reader });
  const metrics = async () => (await own.text()) + ((await service?.metrics?.()) ?? "");
  const complaints = () => service?.complaints?.() ?? [];
  const health = await serveHealth(
    settings,
    () => (signal.aborted ? "stopping" : notReadyReason()),
    metrics,
    complaints,
  );
  logger.info({ service: name, health: health.url }, "starting");
  try {
    service = await launch(settings, logger, signal, (next) => {
      reader = next;
    });
    logger.info({ service: name, endpoints: { ...service.endpoints, health: health.url } }, "ready");
    await aborted(signal);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    await service?.stop();
    health.stop();
  }
  logger.info({ service: name }, "stopped");
}
