// The builds that simulated services run: this tree's, and the previous release's where git's history is at hand.
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildReleased, hasHistory, RELEASED_ROOT } from "../support/released.ts";

const MODULES = [
  "shared/domain/migration",
  "shared/domain/observe",
  "shared/domain/state",
  "shared/log/reader",
  "shared/log/writer",
  "shared/service/log-policy",
  "shared/service/read-suspected-nodes",
  "shared/service/reconcile",
  "services/allocator/rules/allocate",
  "services/autoscaler/service",
  "services/fleet/rules/fleet",
  "services/fleet/rules/set",
  "services/lifecycle/rules/lifecycle",
  "services/lifecycle/rules/policy",
  "services/migration/rules/migration",
  "services/sdk-gateway/rules/apply-call",
];

/** By Node itself, since modules that vitest has transformed run far more slowly. */
function load(root, modules) {
  const require = createRequire(import.meta.url);
  const { start, ...exports } = Object.assign({}, ...modules.map((path) => require(join(root, "dist", `${path}.js`))));
  return { ...exports, startAutoscaler: start };
}

export const current = load(fileURLToPath(new URL("../..", import.meta.url)), [
  ...MODULES,
  "shared/domain/fleet-conditions",
  "shared/domain/format",
  "shared/domain/game-server",
  "shared/domain/raise-format",
  "shared/log/fold",
  "shared/log/log-time",
  "shared/log/memory-log",
  "shared/log/record",
  "services/replay/verify/verify",
]);

export const previous = hasHistory ? await buildReleased().then(() => load(RELEASED_ROOT, MODULES)) : undefined;
