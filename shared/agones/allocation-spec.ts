// What a GameServerAllocation may say.
import { z } from "zod";
import { count, optionalFields, stringMap } from "./field-schemas.ts";
import { objectMeta } from "./manifest-schemas.ts";
import { type Cause, checkMetadata, invalid, required } from "./metadata.ts";
import { checkLabelSelector, OPERATORS } from "./selectors.ts";
import { prioritySchema, schedulingSchema } from "./specs.ts";
import { formatPath } from "./structure.ts";

const strings = z.array(z.string());
const byName = <Shape extends z.ZodRawShape>(shape: Shape) => z.record(z.string(), optionalFields(shape));

const labelSelector = {
  // `readonly` hides the map from `withoutUnset`, so a label with no value is a fault.
  // Dropping it would widen the selector.
  matchLabels: stringMap.readonly(),
  matchExpressions: z.array(
    z.strictObject({ key: z.string(), operator: z.enum(OPERATORS), values: strings.optional() }),
  ),
};

const selectorSchema = optionalFields({
  ...labelSelector,
  gameServerState: z.enum(["Ready", "Allocated"]),
  counters: byName({ minCount: count, maxCount: count, minAvailable: count, maxAvailable: count }),
  lists: byName({ containsValue: z.string(), minAvailable: count, maxAvailable: count }),
  // Agones has dropped this filter, and ignores it in the manifests that still have it.
  players: z.unknown(),
});
type WrittenSelector = z.infer<typeof selectorSchema>;

const specSchema = optionalFields({
  selectors: z.array(selectorSchema),
  required: selectorSchema,
  preferred: z.array(selectorSchema),
  scheduling: schedulingSchema,
  priorities: z.array(prioritySchema.partial({ order: true })),
  metadata: optionalFields({ labels: stringMap, annotations: stringMap }),
  counters: byName({ action: z.string(), amount: count, capacity: count }),
  lists: byName({ addValues: strings, deleteValues: strings, capacity: count }),
  multiClusterSetting: optionalFields({ enabled: z.boolean(), policySelector: optionalFields(labelSelector) }),
});
type WrittenSpec = z.infer<typeof specSchema>;

export const allocationSchema = z.strictObject({
  apiVersion: z.literal("allocation.agones.dev/v1"),
  kind: z.literal("GameServerAllocation"),
  metadata: objectMeta.optional(),
  spec: specSchema.optional(),
  // It is accepted and ignored, so that an earlier answer can be sent again as a request.
  status: z.unknown().optional(),
});

const selectorWithDefaults = ({ players: _players, ...selector }: WrittenSelector) => ({
  ...selector,
  matchLabels: selector.matchLabels ?? {},
  matchExpressions: (selector.matchExpressions ?? []).map((expression) => ({
    ...expression,
    values: expression.values ?? [],
  })),
  gameServerState: selector.gameServerState ?? "Ready",
});

/** The deprecated selectors are folded into `selectors`. */
export function specWithDefaults({ selectors = [], preferred = [], required = {}, ...spec }: WrittenSpec) {
  return {
    ...spec,
    selectors: (selectors.length > 0 ? selectors : [...preferred, required]).map(selectorWithDefaults),
    scheduling: spec.scheduling ?? "Packed",
    ...(spec.priorities && { priorities: spec.priorities.map((priority) => ({ order: "Ascending", ...priority })) }),
  };
}
export type AllocationSpec = ReturnType<typeof specWithDefaults>;

type Path = (string | number)[];

/** A maximum of 0 means no maximum. */
function checkBounds(filters: WrittenSelector["counters"], path: Path): Cause[] {
  const causes: Cause[] = [];
  for (const [name, bounds] of Object.entries(filters ?? {})) {
    for (const measure of ["Count", "Available"] as const) {
      const min = bounds[`min${measure}`] ?? 0;
      const max = bounds[`max${measure}`] ?? 0;
      if (max > 0 && max < min) {
        causes.push(invalid(formatPath([...path, name, `max${measure}`]), `is below min${measure}`));
      }
    }
  }
  return causes;
}

const checkSelector = (selector: WrittenSelector, path: Path): Cause[] => [
  ...checkLabelSelector(selectorWithDefaults(selector), formatPath(path)),
  ...checkBounds(selector.counters, [...path, "counters"]),
  ...checkBounds(selector.lists, [...path, "lists"]),
];

/** The rules that the schema does not state. */
export function* checkAllocationSpec(spec: WrittenSpec): Generator<Cause> {
  for (const field of ["selectors", "preferred"] as const) {
    for (const [index, selector] of (spec[field] ?? []).entries()) {
      yield* checkSelector(selector, ["spec", field, index]);
    }
  }
  yield* checkSelector(spec.required ?? {}, ["spec", "required"]);
  const policySelector = spec.multiClusterSetting?.policySelector ?? {};
  yield* checkSelector(policySelector, ["spec", "multiClusterSetting", "policySelector"]);
  yield* checkMetadata(spec.metadata, "spec.metadata");
  for (const [index, { key }] of (spec.priorities ?? []).entries()) {
    if (!key) yield required(`spec.priorities[${index}].key`, "is required");
  }
  for (const [name, { action, amount }] of Object.entries(spec.counters ?? {})) {
    if ((action === undefined) !== (amount === undefined)) {
      yield invalid(formatPath(["spec", "counters", name]), "action and amount go together");
    }
  }
}
