import type { Rule } from "../../../shared/domain/rule.ts";
import { allocate } from "../../allocator/rules/allocate.ts";
import { allocateOnce, pinKey, releaseKey } from "../../allocator/rules/keyed.ts";
import { moveHorizon } from "../../archivist/rules/horizon.ts";
import { autoscale } from "../../autoscaler/rules/autoscale.ts";
import { fleetController } from "../../fleet/rules/fleet.ts";
import { setController } from "../../fleet/rules/set.ts";
import { lifecycle } from "../../lifecycle/rules/lifecycle.ts";
import { removal } from "../../lifecycle/rules/removal.ts";
import { migrationControllers } from "../../migration/rules/migration.ts";
import { expireClaim } from "../../sdk-gateway/rules/claim.ts";

const controllers = [...migrationControllers, lifecycle, removal, fleetController, setController];

/** A rule joins by logging its input and standing here. */
const RULES: Rule<never, unknown>[] = [
  ...controllers.map(({ rule }) => rule),
  allocate,
  allocateOnce,
  expireClaim,
  pinKey,
  releaseKey,
  autoscale,
  moveHorizon,
];

export const recomputable: ReadonlyMap<string, Rule<never, unknown>> = new Map(RULES.map((rule) => [rule.name, rule]));
