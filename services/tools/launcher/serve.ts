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
import { jointReason, serveHealth } from "./health.ts";
import type { Host } from "./host.ts";
import { ProcessMetrics } from "./metrics/process.ts";
import { checkServiceNames, loadService } from "./services.ts";

/** The services of this process. It answers for them from before they start. */
interface Services {
  /** Resolves once all are at work. Call `stop` afterwards, even if it rejects. */
  start(settings: Settings, logger: Logger, signal: AbortSignal): Promise<RunningService[]>;
  reader(): Reader | undefined;
  notReadyReason(name: string): string | undefined;
  complaints(): string[];
  metrics(): Promise<string>;
  stop(): Promise<void>;
}

/** These collect ended matches from the first record that they read. */
const KEEP_RECENT_MATCHES = ["api", "archivist"];
/** These pass each event on to games or to other programs, so their process never pauses its reading. */
const PASS_EVENTS_ON = ["sdk-gateway", "api"];

async function onTheLog(names: readonly string[]): Promise<Services> {
  const loaded = await Promise.all(names.map(async (name) => ({ name, start: await loadService(name) })));
  const { Host } = await import("./host.ts");
  const matches = names.some((name) => KEEP_RECENT_MATCHES.includes(name))
    ? await import("../../../shared/log/recent-matches.ts")
    : undefined;
  const mayPause = !names.some((name) => PASS_EVENTS_ON.includes(name));
  let reader: Reader | undefined;
  let host: Host | undefined;
  const onReader = (next: Reader) => {
    matches?.RecentMatches.of(next);
    reader = next;
  };
  const whileOpening = () =>
    reader?.damage ? `the log is damaged: ${reader.damage.message}` : (reader?.newer?.message ?? "starting");
  return {
    async start(settings, logger, signal) {
      host = await withSmallHeap(() => Host.open(settings, logger, signal, { onReader, mayPause }));
      return host.startTogether(loaded.map((service) => ({ ...service, settings })));
    },
    reader: () => reader,
    notReadyReason: (name) => (host ? host.notReadyReasonOf(name) : whileOpening()),
    complaints: () => host?.complaints ?? [],
    metrics: async () => (await host?.metrics()) ?? "",
    stop: async () => host?.stop(),
  };
}

/** By itself, ping needs no log. */
function pingAlone(): Services {
  let ping: RunningService | undefined;
  return {
    async start(settings, logger) {
      const { start } = await import("../../ping/service.ts");
      ping = await start({ settings, logger: logger.child({ service: "ping" }), clock: systemClock });
      return [ping];
    },
    reader: () => undefined,
    notReadyReason: () => (ping ? undefined : "starting"),
    complaints: () => [],
    metrics: async () => "",
    stop: async () => ping?.stop(),
  };
}

/** Runs the services until a signal says to stop. They share their settings, one health port and one fold of the log. */
export async function serve(names: readonly string[], options: SettingOptions): Promise<void> {
  const signal = stopSignal();
  const hasPing = names.includes("ping");
  const settings: Settings = {
    ...DEFAULT_SETTINGS,
    ...(hasPing && agonesPingSettings(process.env)),
    ...givenSettings(await settingSources(options)),
  };
  checkServiceNames(names);
  const services = hasPing && names.length === 1 ? pingAlone() : await onTheLog(names);
  const { reader, notReadyReason, complaints } = services;
  const logger = createLogger(settings["log.level"]);
  const own = new ProcessMetrics({ name: names, notReadyReason, reader });
  let haveAllStarted = false;
  /** A service is excluded only once it has started, because until then its ports are closed. */
  const reasonWithout = (excluded: string[]) => {
    const counted = names.filter((name) => !haveAllStarted || !excluded.includes(name));
    return signal.aborted ? "stopping" : jointReason(counted.length > 0 ? counted : names, notReadyReason);
  };
  const health = await serveHealth(
    settings,
    reasonWithout,
    async () => (await own.text()) + (await services.metrics()),
    complaints,
  );
  const service = names.join(",");
  logger.info({ service, health: health.url }, "starting");
  try {
    const running = await services.start(settings, logger, signal);
    haveAllStarted = true;
    const endpoints = Object.fromEntries(running.flatMap((each) => Object.entries(each.endpoints ?? {})));
    logger.info({ service, endpoints: { ...endpoints, health: health.url } }, "ready");
    await aborted(signal);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    await services.stop();
    health.stop();
  }
  logger.info({ service }, "stopped");
}
