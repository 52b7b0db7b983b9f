import { logPolicy } from "../../shared/service/commits.ts";
import { runControllers } from "../../shared/service/reconcile.ts";
import type { StartService } from "../../shared/service/service.ts";
import type { Settings } from "../../shared/settings/settings.ts";
import { UserError } from "../../shared/support/errors.ts";
import { lifecycle } from "./rules/lifecycle.ts";
import { type LifecyclePolicy, lifecyclePolicy } from "./rules/policy.ts";
import { removal } from "./rules/removal.ts";

function policyFrom(settings: Settings): LifecyclePolicy {
  const portRanges: LifecyclePolicy["portRanges"] = {
    ...settings["gameservers.additionalPortRanges"],
    default: [settings["gameservers.minPort"], settings["gameservers.maxPort"]],
  };
  for (const [name, [min, max]] of Object.entries(portRanges)) {
    const setting = name === "default" ? "gameservers.minPort and maxPort" : `gameservers.additionalPortRanges.${name}`;
    if (min > max) throw new UserError(`${setting}: the lowest port, ${min}, is above the highest, ${max}`);
  }
  return { portRanges, devAutoReady: settings["devServers.autoReady"] };
}

export const start: StartService = async (context) => {
  await logPolicy(context, lifecyclePolicy, policyFrom(context.settings));
  return runControllers(context, [lifecycle, removal]);
};
