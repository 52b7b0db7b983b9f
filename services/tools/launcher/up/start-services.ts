import { OlderServicesError, raiseLevel } from "../../../../shared/service/raise-level.ts";
import type { StartService } from "../../../../shared/service/service.ts";
import type { Settings } from "../../../../shared/settings/settings.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import type { Endpoints } from "../../cli/endpoints.ts";
import type { Host } from "../host.ts";
import { LOCAL_SERVICES, loadService } from "../services.ts";
import { previousApiPort, savePort } from "./saved-ports.ts";

/**
 * These start after all others, in this order. The runtime needs the gateway's address, and must have reported the
 * pods that died with the last run before the allocator hands out a server. The api passes it allocations.
 */
const START_LAST: readonly string[] = ["sdk-gateway", "local-runtime", "allocator", "api"];

function rethrowWithPortAdvice(error: unknown): never {
  const isPortTaken = error instanceof UserError && error.message.includes("EADDRINUSE");
  if (!isPortTaken) throw error;
  throw new UserError(`${error.message}, or let --any-ports pick free ports`);
}

/** `up` has no other replica to wait for, unless the user's own services share its NATS. Those are left working. */
const raiseFormatLevel: StartService = async (context) => {
  try {
    await raiseLevel(context);
  } catch (error) {
    if (!(error instanceof OlderServicesError)) throw error;
    context.logger.warn({ cause: error.message }, "cannot raise the format level");
  }
  return { async stop() {} };
};

/** Starts the services of a local stack one after another, and resolves with where they listen. */
export async function startServices(
  host: Host,
  settings: Settings,
  data: string,
  signal: AbortSignal,
): Promise<Endpoints> {
  const listening: Record<string, string> = {};
  const startFirst = LOCAL_SERVICES.filter((name) => !START_LAST.includes(name));
  for (const name of [...startFirst, ...START_LAST]) {
    const start = await loadService(name);
    signal.throwIfAborted();
    const serviceSettings = { ...settings };
    if (listening.gateway) serviceSettings["gateway.url"] = listening.gateway;
    const picksApiPort = name === "api" && settings["api.port"] === 0;
    // The port is tried only now, since a service that started earlier may have been given it.
    if (picksApiPort) serviceSettings["api.port"] = await previousApiPort(data, settings["api.host"]);

    const { endpoints } = await host.start(name, start, serviceSettings).catch(rethrowWithPortAdvice);
    if (endpoints?.gateway) savePort(data, "gateway", endpoints.gateway);
    if (picksApiPort && endpoints?.api) savePort(data, "api", endpoints.api);
    Object.assign(listening, endpoints);
  }
  const { api, allocatorHttp, allocatorGrpc, pingHttp, pingUdp } = listening;
  if (!api || !allocatorHttp || !allocatorGrpc) throw new Error("a service did not say where it listens");
  // This comes last, so that a start that fails leaves a log on which the previous release still runs.
  await host.start("up", raiseFormatLevel, settings);
  const { "api.token": token, "api.readToken": readToken } = settings;
  return { api, allocatorHttp, allocatorGrpc, pingHttp, pingUdp, token, readToken };
}
