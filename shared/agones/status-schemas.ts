// The structure of each status. The API server drops any field of views.ts that is missing here.
import { z } from "zod";
import { count, int32, optionalFields } from "./field-schemas.ts";

const nullableMap = (value: z.ZodType) => z.record(z.string(), value).nullable();
const nullableStrings = z.array(z.string()).nullable();

const gameServer = optionalFields({
  state: z.string(),
  reason: z.string(),
  message: z.string(),
  address: z.string(),
  addresses: z.array(optionalFields({ type: z.string(), address: z.string() })).nullable(),
  ports: z.array(optionalFields({ name: z.string(), port: int32 })).nullable(),
  nodeName: z.string(),
  reservedUntil: z.iso.datetime().nullable(),
  players: optionalFields({ count, capacity: count, ids: nullableStrings }).nullable(),
  counters: nullableMap(optionalFields({ count, capacity: count })),
  lists: nullableMap(optionalFields({ capacity: count, values: nullableStrings })),
  eviction: optionalFields({ safe: z.string() }),
  immutableReplicas: z.int().min(1).max(1),
});

const aggregates = nullableMap(
  optionalFields({ count, capacity: count, allocatedCount: count, allocatedCapacity: count }),
);

const totals = {
  replicas: int32,
  readyReplicas: int32,
  reservedReplicas: int32,
  allocatedReplicas: int32,
  counters: aggregates,
  lists: aggregates,
  players: optionalFields({ count, capacity: count }).nullable(),
};

export const STATUS_SCHEMAS = {
  GameServer: gameServer,
  GameServerSet: optionalFields({ ...totals, shutdownReplicas: int32 }),
  Fleet: optionalFields({
    ...totals,
    allocations: count,
    desiredReplicas: int32,
    observedGeneration: count,
    conditions: z.array(
      optionalFields({
        type: z.string(),
        status: z.string(),
        reason: z.string(),
        message: z.string(),
        observedGeneration: count,
      }),
    ),
  }),
  FleetAutoscaler: optionalFields({
    ableToScale: z.boolean(),
    currentReplicas: int32,
    desiredReplicas: int32,
    delayedReplicas: int32,
    scalingLimited: z.boolean(),
    lastScaleTime: z.iso.datetime().nullable(),
    lastAppliedPolicy: z.string(),
    message: z.string(),
  }),
};
