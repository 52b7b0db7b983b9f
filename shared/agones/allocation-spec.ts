// What a GameServerAllocation may say.
import { z } from "zod";
import { count, stringMap } from "./field-schemas.ts";
import { type Cause, checkMetadata, invalid, required } from "./metadata.ts";
import { objectMeta } from "./schemas.ts";
import { checkLabelSelector, OPERATORS } from "./selectors.ts";
import { prioritySchema, schedulingSchema } from "./specs.ts";
import { formatPath } from "./structure.ts";

const strings = z.array(z.string());
const fields = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).partial();
const byName = <Shape extends z.ZodRawShape>(shape: Shape) => z.record(z.string(), fields(shape));

const labelSelector = {
  // Wrapped, so that a label with no value is a fault. Dropping it as unset would widen the selector.
  matchLabels: stringMap.readonly(),
  matchExpressions: z.array(
    z.strictObject({ key: z.string(), operator: z.enum(OPERATORS), values: strings.optional() }),
  ),
};

const selectorSchema = fields({
  ...labelSelector,
  gameServerState: z.enum(["Ready", "Allocated"]),
  counters: byName({ minCount: count, maxCount: count, minAvailable: count, maxAvailable: count }),
  lists: byName({ containsValue: z.string(), minAvailable: count, maxAvailable: count }),
  // Agones has dropped this filter, and ignores it in the manifests that still have it.
  players: z.unknown(),
});
type WrittenSelector = z.infer<typeof selectorSchema>;

const specSchema = fields({
  selectors: z.array(selectorSchema),
  required: selectorSchema,
  preferred: z.array(selectorSchema),
  scheduling: schedulingSchema,
  priorities: z.array(prioritySchema.partial({ order: true })),
  metadata: fields({ labels: stringMap, annotations: stringMap }),
  counters: byName({ action: z.string(), amount: count, capacity: count }),
  lists: byName({ addValues: strings, deleteValues: strings, capacity: count }),
  multiClusterSetting: fields({ enabled: z.boolean(), policySelector: fields(labelSelector) }),
});
type WrittenSpec = z.infer<typeof specSchema>;

export const allocationSchema = z.strictObject({
  apiVersion: z.literal("allocation.agones.dev/v1"),
  kind: z.literal("GameServerAllocation"),
  metadata: objectMeta.optional(),
  spec: specSchema.optional(),
  // So that an earlier answer can be sent again.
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
const checkBounds = (filters: WrittenSelector["counters"], path: Path): Cause[] =>
  Object.entries(filters ?? {}).flatMap(([name, bounds]) =>
    (["Count", "Available"] as const).flatMap((what) => {
      const min = bounds[`min${what}`] ?? 0;
      const max = bounds[`max${what}`] ?? 0;
      return max > 0 && max < min ? [invalid(formatPath([...path, name, `max${what}`]), `is below min${what}`)] : [];
    }),
  );

const checkSelector = (selector: WrittenSelector, path: Path): Cause[] => [
  ...checkLabelSelector(selectorWithDefaults(selector), formatPath(path)),
  ...checkBounds(selector.counters, [...path, "counters"]),
  ...checkBounds(selector.lists, [...path, "lists"]),
];

/** The rules that the schema does not state. */
export const checkAllocationSpec = (spec: WrittenSpec): Cause[] => [
  ...(["selectors", "preferred"] as const).flatMap((field) =>
    (spec[field] ?? []).flatMap((selector, index) => checkSelector(selector, ["spec", field, index])),
  ),
  ...checkSelector(spec.required ?? {}, ["spec", "required"]),
  ...checkSelector(spec.multiClusterSetting?.policySelector ?? {}, ["spec", "multiClusterSetting", "policySelector"]),
  ...checkMetadata(spec.metadata, "spec.metadata"),
  ...(spec.priorities ?? []).flatMap(({ key }, index) =>
    key ? [] : [required(`spec.priorities[${index}].key`, "is required")],
  ),
  ...Object.entries(spec.counters ?? {})
    .filter(([, change]) => (change.action === undefined) !== (change.amount === undefined))
    .map(([name]) => invalid(formatPath(["spec", "counters", name]), "action and amount go together")),
];
