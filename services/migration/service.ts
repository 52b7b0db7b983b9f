import { migrationPolicy } from "../../shared/domain/migration.ts";
import { logPolicy } from "../../shared/service/log-policy.ts";
import { runControllers } from "../../shared/service/reconcile.ts";
import type { StartService } from "../../shared/service/service.ts";
import { migrationControllers } from "./rules/migration.ts";

export const start: StartService = async (context) => {
  const { settings } = context;
  await logPolicy(context, migrationPolicy, {
    graceSeconds: settings["migration.graceSeconds"],
    allocatedGraceSeconds: settings["migration.allocatedGraceSeconds"],
    confirmations: settings["migration.confirmations"],
    brakePercent: settings["migration.brakePercent"],
  });
  return runControllers(context, migrationControllers);
};
