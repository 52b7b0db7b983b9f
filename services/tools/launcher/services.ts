import type { StartService } from "../../../shared/service/service.ts";
import { UserError } from "../../../shared/support/errors.ts";
import { own } from "../../../shared/support/records.ts";
import { refusingShadowLogs } from "./refuse-shadow-log.ts";

/** Each is imported on demand, so that a process pays only for what it runs. */
type Loaders = Record<string, () => Promise<{ start: StartService }>>;

const LOCAL: Loaders = {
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

const ALL: Loaders = {
  ...LOCAL,
  "kube-runtime": () => import("../../kube-runtime/service.ts"),
  "kube-resources": () => import("../../kube-resources/service.ts"),
  shadow: () => import("../../shadow/service.ts"),
};

/** The services that `up` runs. */
export const LOCAL_SERVICES = Object.keys(LOCAL);
export const SERVICE_NAMES = Object.keys(ALL);

/** They decide nothing about a game server. */
const FIT_FOR_A_SHADOW = ["shadow", "api", "archivist"];

export async function loadService(name: string): Promise<StartService> {
  const load = own(ALL, name);
  if (!load) {
    throw new UserError(
      `there is no service ${JSON.stringify(name)}; choose from ${SERVICE_NAMES.join(", ")}, sidecar`,
    );
  }
  const { start } = await load();
  return FIT_FOR_A_SHADOW.includes(name) ? start : refusingShadowLogs(start);
}
