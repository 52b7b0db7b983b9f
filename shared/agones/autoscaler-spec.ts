// A FleetAutoscaler's spec as the log stores it: Agones's shape, with defaults, and with int64 as text.
import { z } from "zod";
import { int64Schema } from "../support/int64.ts";

const intOrPercent = z.union([z.int(), z.string()]);

const endpointSchema = z.strictObject({
  url: z.string().optional(),
  service: z
    .strictObject({ name: z.string(), namespace: z.string(), path: z.string(), port: z.int() })
    .partial()
    .optional(),
  /** PEM, in base64. */
  caBundle: z.string().optional(),
});
export type Endpoint = z.infer<typeof endpointSchema>;

const bufferSchema = z.strictObject({ bufferSize: intOrPercent, minReplicas: z.int(), maxReplicas: z.int() });
export type BufferPolicy = z.infer<typeof bufferSchema>;

const capacitySchema = z.strictObject({
  key: z.string(),
  bufferSize: intOrPercent,
  minCapacity: int64Schema,
  maxCapacity: int64Schema,
});
export type CapacityPolicy = z.infer<typeof capacitySchema>;

const wasmSchema = z.strictObject({
  from: z.strictObject({ url: endpointSchema }),
  function: z.string(),
  config: z.record(z.string(), z.string()).optional(),
  hash: z.string().optional(),
});
export type WasmPolicy = z.infer<typeof wasmSchema>;

/** Only the block that `type` names is kept. */
const plainPolicies = <Extra extends z.ZodRawShape>(extra: Extra) =>
  [
    z.strictObject({ ...extra, type: z.literal("Buffer"), buffer: bufferSchema }),
    z.strictObject({ ...extra, type: z.literal("Counter"), counter: capacitySchema }),
    z.strictObject({ ...extra, type: z.literal("List"), list: capacitySchema }),
    z.strictObject({ ...extra, type: z.literal("Webhook"), webhook: endpointSchema }),
    z.strictObject({ ...extra, type: z.literal("Wasm"), wasm: wasmSchema }),
  ] as const;

const plainPolicySchema = z.discriminatedUnion("type", plainPolicies({}));
export type PlainPolicy = z.infer<typeof plainPolicySchema>;
/** A policy whose answer comes from outside. */
export type ExternalPolicy = Extract<PlainPolicy, { type: "Webhook" | "Wasm" }>;

const scheduleSchema = z.strictObject({
  between: z.strictObject({ start: z.string(), end: z.string() }).partial().optional(),
  activePeriod: z
    .strictObject({ timezone: z.string(), startCron: z.string(), duration: z.string() })
    .partial()
    .optional(),
  policy: plainPolicySchema,
});
export type Schedule = z.infer<typeof scheduleSchema>;

const scheduled = { type: z.literal("Schedule"), schedule: scheduleSchema };
const entry = { id: z.string() };
const chainEntrySchema = z.discriminatedUnion("type", [
  ...plainPolicies(entry),
  z.strictObject({ ...entry, ...scheduled }),
]);

const policySchema = z.discriminatedUnion("type", [
  ...plainPolicies({}),
  z.strictObject(scheduled),
  z.strictObject({ type: z.literal("Chain"), chain: z.array(chainEntrySchema) }),
]);
export type ScalingPolicy = z.infer<typeof policySchema>;

export const autoscalerSpecSchema = z.strictObject({
  fleetName: z.string(),
  sync: z.strictObject({ type: z.literal("FixedInterval"), fixedInterval: z.strictObject({ seconds: z.int() }) }),
  policy: policySchema,
});
export type AutoscalerSpec = z.infer<typeof autoscalerSpecSchema>;

/** What an availability target has learned from its misses. */
const targetCorrectionSchema = z.strictObject({
  /** The standard deviations of demand that are added to the buffer. */
  deviations: z.number(),
  /** Their number when the misses were last within the target. */
  beforeShortage: z.number(),
  /** The fleet's running totals, as far as they have been learned from. */
  requests: z.number(),
  missed: z.number(),
});
export type TargetCorrection = z.infer<typeof targetCorrectionSchema>;

/** The policies that give a size, with those inside a chain or a schedule. */
export function plainPoliciesOf(policy: ScalingPolicy): PlainPolicy[] {
  const entries = policy.type === "Chain" ? policy.chain : [policy];
  return entries.map((each) => (each.type === "Schedule" ? each.schedule.policy : each));
}

export function hasZeroBuffer(policy: ScalingPolicy): boolean {
  if (policy.type === "Buffer") return policy.buffer.bufferSize === 0;
  if (policy.type === "Counter") return policy.counter.bufferSize === 0;
  return policy.type === "List" && policy.list.bufferSize === 0;
}

export const autoscalerStatusSchema = z.strictObject({
  ableToScale: z.boolean(),
  currentReplicas: z.int(),
  desiredReplicas: z.int(),
  scalingLimited: z.boolean(),
  lastAppliedPolicy: z.string(),
  /** Why it does not scale, or which entries of a chain were skipped. */
  message: z.string().optional(),
  /** A delayed scale-down: since when the policy has wanted fewer servers, and the most that it has wanted since. */
  delayed: z.strictObject({ sinceMs: z.int(), to: z.int() }).optional(),
  lastScaleMs: z.int().optional(),
  correction: targetCorrectionSchema.optional(),
});
export type AutoscalerStatus = z.infer<typeof autoscalerStatusSchema>;
