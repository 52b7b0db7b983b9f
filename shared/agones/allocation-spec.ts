// What a GameServerAllocation may say.
import { z } from "zod";
import { MAX_INT64 } from "../support/int64.ts";
import { quote } from "../support/quote.ts";
import { type Cause, checkMetadata, invalid } from "./metadata.ts";
import { checkLabelSelector, OPERATORS } from "./selectors.ts";

const amount = z.custom<number | bigint>(
  (value) =>
    typeof value === "bigint" ? value >= 0n && value <= MAX_INT64 : Number.isSafeInteger(value) && Number(value) >= 0,
  `must be a whole number from 0 to ${MAX_INT64}`,
);
const strings = z.array(z.string());
const stringMap = z.record(z.string(), z.string());
const optionalFields = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).partial();
const byName = <Shape extends z.ZodRawShape>(shape: Shape) => z.record(z.string(), optionalFields(shape)).optional();

const labelSelector = {
  matchLabels: stringMap.default({}),
  matchExpressions: z
    .array(z.strictObject({ key: z.string(), operator: z.enum(OPERATORS), values: strings.default([]) }))
    .default([]),
};

const selectorSchema = z
  .strictObject({
    ...labelSelector,
    gameServerState: z.enum(["Ready", "Allocated"]).default("Ready"),
    counters: byName({ minCount: amount, maxCount: amount, minAvailable: amount, maxAvailable: amount }),
    lists: byName({ containsValue: z.string(), minAvailable: amount, maxAvailable: amount }),
    // Agones has dropped this filter, and ignores it in the manifests that still have it.
    players: z.unknown().optional(),
  })
  .transform(({ players: _players, ...selector }) => selector);
export type Selector = z.infer<typeof selectorSchema>;

const prioritySchema = z.strictObject({
  type: z.enum(["Counter", "List"]),
  key: z.string().min(1),
  order: z.enum(["Ascending", "Descending"]).default("Ascending"),
});

const specSchema = z.strictObject({
  selectors: z.array(selectorSchema).optional(),
  required: selectorSchema.optional(),
  preferred: z.array(selectorSchema).optional(),
  scheduling: z.enum(["Packed", "Distributed"]).default("Packed"),
  priorities: z.array(prioritySchema).optional(),
  metadata: optionalFields({ labels: stringMap, annotations: stringMap }).optional(),
  counters: byName({ action: z.string(), amount, capacity: amount }),
  lists: byName({ addValues: strings, deleteValues: strings, capacity: amount }),
  multiClusterSetting: optionalFields({
    enabled: z.boolean(),
    policySelector: z.strictObject(labelSelector),
  }).optional(),
});
export type AllocationSpec = z.infer<typeof specSchema>;

export const allocationSchema = z.strictObject({
  apiVersion: z.literal("allocation.agones.dev/v1"),
  kind: z.literal("GameServerAllocation"),
  metadata: optionalFields({
    name: z.string(),
    generateName: z.string(),
    namespace: z.string(),
    labels: stringMap,
    annotations: stringMap,
    creationTimestamp: z.string(),
  }).optional(),
  spec: specSchema.prefault({}),
  // So that an earlier answer can be sent again.
  status: z.unknown().optional(),
});

type Bounds = Partial<Record<`${"min" | "max"}${"Count" | "Available"}`, number | bigint>>;

/** A maximum of 0 means no maximum. */
const checkBounds = (filters: Record<string, Bounds> | undefined, path: string): Cause[] =>
  Object.entries(filters ?? {}).flatMap(([name, bounds]) =>
    (["Count", "Available"] as const).flatMap((what) => {
      const [min = 0, max = 0] = [bounds[`min${what}`], bounds[`max${what}`]];
      return max > 0 && max < min ? [invalid(`${entry(path, name)}.max${what}`, `is below min${what}`)] : [];
    }),
  );

const entry = (path: string, name: string): string => `${path}[${quote(name)}]`;

const checkSelector = (selector: Selector, path: string): Cause[] => [
  ...checkLabelSelector(selector, path),
  ...checkBounds(selector.counters, `${path}.counters`),
  ...checkBounds(selector.lists, `${path}.lists`),
];

/** The rules that the schema cannot state. */
export const checkAllocationSpec = (spec: AllocationSpec): Cause[] => [
  ...(["selectors", "preferred"] as const).flatMap((field) =>
    (spec[field] ?? []).flatMap((selector, index) => checkSelector(selector, `spec.${field}[${index}]`)),
  ),
  ...(spec.required ? checkSelector(spec.required, "spec.required") : []),
  ...checkMetadata(spec.metadata, "spec.metadata"),
  ...Object.entries(spec.counters ?? {})
    .filter(([, change]) => (change.action === undefined) !== (change.amount === undefined))
    .map(([name]) => invalid(entry("spec.counters", name), "action and amount go together")),
];
