import type { Settings } from "../../../../shared/settings/settings.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import type { Endpoints } from "../../cli/endpoints.ts";
import type { Host } from "../host.ts";
import { LOCAL_SERVICES, loadService } from "../services.ts";
import { earlierApiPort, keepPort } from "./kept-ports.ts";

/**
 * These start after all others, in this order. The runtime needs the gateway's address, and must have reported the
 * pods that died with the last run before the allocator hands out a server. The api passes it allocations.
 */
const LAST: readonly string[] = ["sdk-gateway", "local-runtime", "allocator", "api"];

function withPortAdvice(error: unknown): never {
  if (!(error instanceof UserError && error.message.includes("EADDRINUSE"))) throw error;
  throw new UserError(`${error.message}, or let --any-ports pick free ports`);
}

export async function startServices(
  host: Host,
  settings: Settings,
  data: string,
  signal: AbortSignal,
): Promise<Endpoints> {
  const found: Record<string, string> = {};
  for (const name of LOCAL_SERVICES.toSorted((a, b) => LAST.indexOf(a) - LAST.indexOf(b))) {
    const start = await loadService(name);
    signal.throwIfAborted();
    const picksApiPort = name === "api" && settings["api.port"] === 0;
    const wired: Settings = {
      ...settings,
      ...(found.gateway && { "gateway.url": found.gateway }),
      // Tried only now, since a service that started earlier may have been given that port.
      ...(picksApiPort && { "api.port": await earlierApiPort(data, settings["api.host"]) }),
    };
    const { endpoints } = await host.start(name, start, wired).catch(withPortAdvice);
    if (endpoints?.gateway) keepPort(data, "gateway", endpoints.gateway);
    if (picksApiPort && endpoints?.api) keepPort(data, "api", endpoints.api);
    Object.assign(found, endpoints);
  }
  const { api, allocatorHttp, allocatorGrpc, pingHttp, pingUdp } = found;
  if (!api || !allocatorHttp || !allocatorGrpc) throw new Error("a service did not say where it listens");
  const { "api.token": token, "api.readToken": readToken } = settings;
  return { api, allocatorHttp, allocatorGrpc, pingHttp, pingUdp, token, readToken };
}
