import { ProcessMetrics } from "../../../shared/metrics/process.ts";
import { serveHealth } from "../../../shared/service/health.ts";
import { Host } from "../../../shared/service/host.ts";
import { createLogger } from "../../../shared/service/logger.ts";
import { aborted, stopSignal } from "../../../shared/service/signals.ts";
import { loadSettings } from "../../../shared/settings/load.ts";
import { loadService } from "../services.ts";
import { type SettingOptions, settingSources } from "../setting-sources.ts";

export async function serve(name: string, options: SettingOptions): Promise<void> {
  const signal = stopSignal();
  const settings = loadSettings(await settingSources(options));
  const start = await loadService(name);
  const logger = createLogger(settings["log.level"]);
  let obstacle: () => string | undefined = () => "starting";
  let host: Host | undefined;
  const own = new ProcessMetrics({ name, obstacle: () => obstacle(), reader: () => host?.reader });
  const metrics = async () => (await own.text()) + ((await host?.metrics()) ?? "");
  const health = await serveHealth(settings, () => (signal.aborted ? "stopping" : obstacle()), metrics);
  logger.info({ service: name, health: health.url }, "starting");
  try {
    host = await Host.open(settings, logger, signal);
    const { endpoints } = await host.start(name, start, settings);
    obstacle = () => host?.obstacle;
    logger.info({ service: name, endpoints: { ...endpoints, health: health.url } }, "ready");
    await aborted(signal);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    await host?.stop();
    health.stop();
  }
  logger.info({ service: name }, "stopped");
}
