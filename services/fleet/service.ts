import { runControllers } from "../../shared/service/reconcile.ts";
import type { StartService } from "../../shared/service/service.ts";
import { fleetController } from "./rules/fleet.ts";
import { setController } from "./rules/set.ts";

export const start: StartService = async (context) => runControllers(context, [fleetController, setController]);
