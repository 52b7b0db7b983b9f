import { canaryPolicy } from "../../shared/domain/canary-odds.ts";
import { logPolicy } from "../../shared/service/commits.ts";
import { runControllers } from "../../shared/service/reconcile.ts";
import type { StartService } from "../../shared/service/service.ts";
import { canaryPolicyIn } from "../../shared/settings/sections/canary.ts";
import { canaryController } from "./rules/canary.ts";
import { fleetController } from "./rules/fleet.ts";
import { setController } from "./rules/set.ts";

export const start: StartService = async (context) => {
  await logPolicy(context, canaryPolicy, canaryPolicyIn(context.settings));
  return runControllers(context, [fleetController, setController, canaryController]);
};
