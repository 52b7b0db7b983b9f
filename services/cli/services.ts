import { refusingShadowLogs } from "../../shared/service/refuse-shadow-log.ts";
import type { StartService } from "../../shared/service/service.ts";
import { UserError } from "../../shared/support/errors.ts";

/** The services that `up` runs. */
export const LOCAL_SERVICES = [
  "lifecycle",
  "migration",
  "fleet",
  "autoscaler",
  "allocator",
  "sdk-gateway",
  "api",
  "archivist",
  "local-runtime",
  "ping",
] as const;

export const SERVICE_NAMES = [...LOCAL_SERVICES, "kube-runtime", "kube-resources", "shadow"] as const;

/** They decide nothing about a game server. */
const FIT_FOR_A_SHADOW = ["shadow", "api", "archivist"];

/** Loads one on demand, so that a process pays only for what it runs. */
export async function loadService(name: string): Promise<StartService> {
  if (!SERVICE_NAMES.some((known) => known === name)) {
    throw new UserError(
      `there is no service ${JSON.stringify(name)}; choose from ${SERVICE_NAMES.join(", ")}, sidecar`,
    );
  }
  const service: { start: StartService } = await import(new URL(`../${name}/service.js`, import.meta.url).href);
  return FIT_FOR_A_SHADOW.includes(name) ? service.start : refusingShadowLogs(service.start);
}
