// The structure of a FleetAutoscaler's spec as users write it, and its conversion to the stored form and back.
import { z } from "zod";
import type { AutoscalerSpec, CapacityPolicy, PlainPolicy, ScalingPolicy } from "./autoscaler-spec.ts";
import { count, int32, intOrString, optionalFields, stringMap } from "./field-schemas.ts";

const endpoint = optionalFields({
  url: z.string(),
  service: optionalFields({
    name: z.string(),
    namespace: z.string(),
    path: z.string(),
    port: z.int().min(1).max(65535),
  }),
  caBundle: z.string(),
});

const capacity = z.strictObject({
  key: z.string(),
  bufferSize: intOrString,
  minCapacity: count.optional(),
  maxCapacity: count,
});

const PLAIN_TYPES = ["Buffer", "Counter", "List", "Webhook", "Wasm"] as const;

const plainPolicy = optionalFields({
  buffer: z.strictObject({ bufferSize: intOrString, minReplicas: int32.min(0).optional(), maxReplicas: int32.min(1) }),
  counter: capacity,
  list: capacity,
  webhook: endpoint,
  wasm: optionalFields({ function: z.string(), config: stringMap, hash: z.string() }).extend({
    from: z.strictObject({ url: endpoint }),
  }),
}).extend({ type: z.enum(PLAIN_TYPES) });

const schedule = optionalFields({
  between: optionalFields({ start: z.string(), end: z.string() }),
  activePeriod: optionalFields({ timezone: z.string(), startCron: z.string(), duration: z.string() }),
}).extend({ policy: plainPolicy });

const singlePolicy = plainPolicy.extend({ type: z.enum([...PLAIN_TYPES, "Schedule"]), schedule: schedule.optional() });

const policy = singlePolicy.extend({
  type: z.enum([...PLAIN_TYPES, "Schedule", "Chain"]),
  chain: z.array(singlePolicy.extend({ id: z.string().optional() })).optional(),
});

export const autoscalerSpec = z.strictObject({
  fleetName: z.string(),
  sync: optionalFields({
    type: z.enum(["FixedInterval"]),
    fixedInterval: optionalFields({ seconds: int32.min(0) }),
  }).optional(),
  policy,
});

export type WrittenPolicy = z.infer<typeof policy>;
export type WrittenAutoscalerSpec = z.infer<typeof autoscalerSpec>;

const DEFAULT_INTERVAL_SECONDS = 30;

const storedCapacity = ({ minCapacity = 0, maxCapacity, ...rest }: z.infer<typeof capacity>): CapacityPolicy => ({
  ...rest,
  minCapacity: String(minCapacity),
  maxCapacity: String(maxCapacity),
});

/** A block that is missing stays missing, for validation to report. */
function storedPolicy({ type, buffer, counter, list, webhook, wasm, schedule, chain }: WrittenPolicy): ScalingPolicy {
  const blockByType = {
    Buffer: () => buffer && { minReplicas: 0, ...buffer },
    Counter: () => counter && storedCapacity(counter),
    List: () => list && storedCapacity(list),
    Webhook: () => webhook,
    Wasm: () => wasm && { ...wasm, function: wasm.function || "scale" },
    Schedule: () => schedule && { ...schedule, policy: storedPolicy(schedule.policy) as PlainPolicy },
    Chain: () => chain?.map((entry, index) => ({ id: entry.id || String(index), ...storedPolicy(entry) })),
  };
  // Each type keeps its settings in a block of its own name, such as `buffer`. The other blocks are dropped.
  return { type, [type.toLowerCase()]: blockByType[type]() } as ScalingPolicy;
}

export const storedAutoscalerSpec = ({ fleetName, sync, policy }: WrittenAutoscalerSpec): AutoscalerSpec => ({
  fleetName,
  sync: { type: "FixedInterval", fixedInterval: { seconds: sync?.fixedInterval?.seconds || DEFAULT_INTERVAL_SECONDS } },
  policy: storedPolicy(policy),
});

const capacityView = (stored: CapacityPolicy) => ({
  ...stored,
  minCapacity: BigInt(stored.minCapacity),
  maxCapacity: BigInt(stored.maxCapacity),
});

/** The policy as it is printed, with each int64 as a bigint. */
export function policyView(stored: ScalingPolicy): { type: string; [block: string]: unknown } {
  switch (stored.type) {
    case "Counter":
      return { ...stored, counter: capacityView(stored.counter) };
    case "List":
      return { ...stored, list: capacityView(stored.list) };
    case "Schedule":
      return { ...stored, schedule: { ...stored.schedule, policy: policyView(stored.schedule.policy) } };
    case "Chain":
      return { ...stored, chain: stored.chain.map(policyView) };
    default:
      return stored;
  }
}
