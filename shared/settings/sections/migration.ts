import { z } from "zod";
import { integer, value } from "../define.ts";

const seconds = z
  .number()
  .min(0)
  .max(30 * 24 * 3600);

export const migration = {
  "migration.graceSeconds": value(seconds, 60, "How long an address may be changed or missing before a verdict."),
  "migration.allocatedGraceSeconds": value(
    seconds,
    600,
    "The same for a missing address, with a match on a Ready node.",
  ),
  "migration.confirmations": integer(3, 1, 1000, "Consecutive mismatching observations that a verdict needs."),
  "migration.brakePercent": value(
    z.number().min(0).max(100),
    30,
    "With more of the nodes suspected, and at least 3, verdicts on matches wait. 100 switches the brake off.",
  ),
};

export const migrationPolicyIn = (settings: Record<keyof typeof migration, number>) => ({
  graceSeconds: settings["migration.graceSeconds"],
  allocatedGraceSeconds: settings["migration.allocatedGraceSeconds"],
  confirmations: settings["migration.confirmations"],
  brakePercent: settings["migration.brakePercent"],
});
