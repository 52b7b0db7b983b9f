// Every setting, with its default and its environment variable.
import { mapValues } from "../support/records.ts";
import type { Setting } from "./define.ts";
import { allocator, multiCluster } from "./sections/allocator.ts";
import { canary } from "./sections/canary.ts";
import { api, archivist, core } from "./sections/core.ts";
import { autoscaler, gateway, lifecycle } from "./sections/game-servers.ts";
import { matchmakers } from "./sections/matchmakers.ts";
import { migration } from "./sections/migration.ts";
import { ping } from "./sections/ping.ts";
import { admission, kube, local } from "./sections/runtimes.ts";

/** `matchyard settings` lists them in this order. */
const definitions = {
  ...core,
  ...lifecycle,
  ...api,
  ...matchmakers,
  ...allocator,
  ...gateway,
  ...local,
  ...migration,
  ...canary,
  ...multiCluster,
  ...autoscaler,
  ...archivist,
  ...kube,
  ...admission,
  ...ping,
};

export type SettingKey = keyof typeof definitions;
export type Settings = { readonly [Key in SettingKey]: (typeof definitions)[Key]["fallback"] };

export const SETTINGS: Readonly<Record<string, Setting<unknown>>> = definitions;
export const DEFAULT_SETTINGS = mapValues(SETTINGS, (setting) => setting.fallback) as Settings;

/** `allocator.grpcPort` is `MATCHYARD_ALLOCATOR_GRPC_PORT`. */
export function variableFor(key: string): string {
  const words = key.replace(/([a-z])([A-Z])/g, "$1_$2").replaceAll(".", "_");
  return `MATCHYARD_${words.toUpperCase()}`;
}
