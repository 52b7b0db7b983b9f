// The services that can be run, by name.
import type { StartService } from "../../../shared/service/service.ts";
import { UserError } from "../../../shared/support/errors.ts";
import { getOwn } from "../../../shared/support/records.ts";

/** Each service is imported on demand, so that a process pays only for what it runs. */
type Loaders = Record<string, () => Promise<{ start: StartService }>>;

const LOCAL_LOADERS: Loaders = {
  lifecycle: () => import("../../lifecycle/service.ts"),
  migration: () => import("../../migration/service.ts"),
  fleet: () => import("../../fleet/service.ts"),
  autoscaler: () => import("../../autoscaler/service.ts"),
  allocator: () => import("../../allocator/service.ts"),
  "sdk-gateway": () => import("../../sdk-gateway/service.ts"),
  api: () => import("../../api/service.ts"),
  archivist: () => import("../../archivist/service.ts"),
  "local-runtime": () => import("../../local-runtime/service.ts"),
  ping: () => import("../../ping/service.ts"),
};

const LOADERS: Loaders = {
  ...LOCAL_LOADERS,
  "kube-runtime": () => import("../../kube-runtime/service.ts"),
  "kube-resources": () => import("../../kube-resources/service.ts"),
  shadow: () => import("../../shadow/service.ts"),
};

/** The services that `up` runs. */
export const LOCAL_SERVICES = Object.keys(LOCAL_LOADERS);
export const SERVICE_NAMES = Object.keys(LOADERS);

/** These decide nothing about a game server, so they may run on a shadow's log. */
const SAFE_ON_SHADOW_LOG = ["shadow", "api", "archivist"];

const SHADOW_LOG_REFUSAL =
  "this log is a shadow's record of Agones, and acting on it could end matches. " +
  "Export it, uninstall, delete the volumes of NATS, and install anew (docs/how-to/shadow.md)";

/** Keeps a service from acting on game servers that belong to Agones. */
async function refusingShadowLogs(start: StartService): Promise<StartService> {
  // Imported here, because every command reads this file's names, and most need no schema.
  const { isShadow } = await import("../../../shared/domain/takeover.ts");
  return async (context) => {
    const { reader, logger } = context;
    if (isShadow(reader.state)) throw new UserError(SHADOW_LOG_REFUSAL);
    // A shadow may still claim a log that is empty now. The process then exits at once, because during an orderly stop
    // this service would see the shadow's first servers.
    const exitIfShadow = () => {
      if (!isShadow(reader.state)) return;
      logger.fatal(SHADOW_LOG_REFUSAL);
      process.exit(1);
    };
    reader.onRecord.add(exitIfShadow);
    reader.onCurrent.add(exitIfShadow);
    return start(context);
  };
}

function loaderOf(name: string): Loaders[string] {
  const load = getOwn(LOADERS, name);
  if (load) return load;
  if (name === "sidecar") throw new UserError("a sidecar runs by itself: `matchyard serve sidecar`");
  throw new UserError(`there is no service ${JSON.stringify(name)}; choose from ${SERVICE_NAMES.join(", ")}, sidecar`);
}

/** Throws unless these services can share a process. */
export function checkServiceNames(names: readonly string[]): void {
  for (const name of names) loaderOf(name);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated) throw new UserError(`${repeated} is named twice; for a second replica, start a second process`);
  const deciding = names.find((name) => !SAFE_ON_SHADOW_LOG.includes(name));
  if (deciding && names.includes("shadow")) {
    throw new UserError(`${deciding} cannot run on a shadow's log; only api and archivist can join the shadow`);
  }
}

export async function loadService(name: string): Promise<StartService> {
  const { start } = await loaderOf(name)();
  return SAFE_ON_SHADOW_LOG.includes(name) ? start : refusingShadowLogs(start);
}
