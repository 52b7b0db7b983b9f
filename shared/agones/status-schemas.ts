// The structure of each status. The API server drops any field of views.ts that is missing here.
import { z } from "zod";
import { count, int32 } from "./field-schemas.ts";

const fields = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).partial();
const keyed = (value: z.ZodType) => z.record(z.string(), value).nullable();
const texts = z.array(z.string()).nullable();

const gameServer = fields({
  state: z.string(),
  reason: z.string(),
  message: z.string(),
  address: z.string(),
  addresses: z.array(fields({ type: z.string(), address: z.string() })).nullable(),
  ports: z.array(fields({ name: z.string(), port: int32 })).nullable(),
  nodeName: z.string(),
  reservedUntil: z.iso.datetime().nullable(),
  players: fields({ count, capacity: count, ids: texts }).nullable(),
  counters: keyed(fields({ count, capacity: count })),
  lists: keyed(fields({ capacity: count, values: texts })),
  eviction: fields({ safe: z.string() }),
  immutableReplicas: z.int().min(1).max(1),
});

const aggregates = keyed(fields({ count, capacity: count, allocatedCount: count, allocatedCapacity: count }));

const totals = {
  replicas: int32,
  readyReplicas: int32,
  reservedReplicas: int32,
  allocatedReplicas: int32,
  counters: aggregates,
  lists: aggregates,
  players: fields({ count, capacity: count }).nullable(),
};

export const STATUS_SCHEMAS = {
  GameServer: gameServer,
  GameServerSet: fields({ ...totals, shutdownReplicas: int32 }),
  Fleet: fields({
    ...totals,
    allocations: count,
    desiredReplicas: int32,
    observedGeneration: count,
    conditions: z.array(
      fields({
        type: z.string(),
        status: z.string(),
        reason: z.string(),
        message: z.string(),
        observedGeneration: count,
      }),
    ),
  }),
  FleetAutoscaler: fields({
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
