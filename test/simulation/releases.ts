// The builds that simulated services run: this tree's, and the previous release's where git's history is at hand.
import { createRequire } from "node:module";
import { join } from "node:path";
import { buildReleased, hasHistory, RELEASED_ROOT } from "../support/released.ts";

/** As they are laid out in the previous release. */
const RELEASED_MODULES = [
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

/** Node itself loads the builds, since modules that vitest has transformed run far more slowly. */
const require = createRequire(import.meta.url);

async function loadReleased() {
  await buildReleased();
  const modules = RELEASED_MODULES.map((path) => require(join(RELEASED_ROOT, "dist", `${path}.js`)));
  const { start, ...exports } = Object.assign({}, ...modules);
  return { ...exports, startAutoscaler: start };
}

export const current = { ...require("./current-build.mjs") };

export const previous = hasHistory ? await loadReleased() : undefined;
