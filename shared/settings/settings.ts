import { mapValues } from "../support/records.ts";
import type { Setting } from "./define.ts";
import { admission } from "./sections/admission.ts";
import { allocator } from "./sections/allocator.ts";
import { api } from "./sections/api.ts";
import { archivist } from "./sections/archivist.ts";
import { autoscaler } from "./sections/autoscaler.ts";
import { core } from "./sections/core.ts";
import { gateway } from "./sections/gateway.ts";
import { kube } from "./sections/kube.ts";
import { lifecycle } from "./sections/lifecycle.ts";
import { local } from "./sections/local.ts";
import { migration } from "./sections/migration.ts";
import { multiCluster } from "./sections/multi-cluster.ts";
import { ping } from "./sections/ping.ts";

const definitions = {
  ...core,
  ...lifecycle,
  ...api,
  ...allocator,
  ...gateway,
  ...local,
  ...migration,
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
export const variableFor = (key: string): string =>
  `MATCHYARD_${key
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replaceAll(".", "_")
    .toUpperCase()}`;
