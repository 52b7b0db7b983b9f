import { migrationPolicy } from "../../shared/domain/migration.ts";
import { logPolicy } from "../../shared/service/commits.ts";
import { runControllers } from "../../shared/service/reconcile.ts";
import type { StartService } from "../../shared/service/service.ts";
import { migrationPolicyIn } from "../../shared/settings/sections/migration.ts";
import { migrationControllers } from "./rules/migration.ts";

export const start: StartService = async (context) => {
  await logPolicy(context, migrationPolicy, migrationPolicyIn(context.settings));
  return runControllers(context, migrationControllers);
};
