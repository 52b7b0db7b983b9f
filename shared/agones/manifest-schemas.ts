// The structure of each manifest: fields, types, choices and ranges, and nothing that a CRD's schema could not say.
// Defaults are in defaults.ts, and rules across fields in validate.ts.
import { z } from "zod";
import { autoscalerSpec } from "./autoscaler-schema.ts";
import { count, int32, intOrString, optionalFields, stringMap } from "./field-schemas.ts";
import { LARGEST_LIST_CAPACITY, MAX_REPLICAS } from "./names.ts";
import { podTemplate } from "./pod-schema.ts";
import { gameServerSpecSchema, portSchema, prioritySchema, schedulingSchema } from "./specs.ts";

export const API_VERSION = "agones.dev/v1";
export const AUTOSCALER_API_VERSION = "autoscaling.agones.dev/v1";
export const POLICY_API_VERSION = "multicluster.agones.dev/v1";
export const MAX_LIST_CAPACITY = Number(LARGEST_LIST_CAPACITY);

/** A field that the API server writes. It is accepted and ignored, so that printed objects can be applied again. */
const ignored = z.unknown();
const portNumber = z.int().min(1).max(65535);
const replicas = z.int().min(0).max(MAX_REPLICAS);

export const objectMeta = optionalFields({
  name: z.string(),
  generateName: z.string(),
  namespace: z.string(),
  labels: stringMap,
  annotations: stringMap,
  uid: ignored,
  resourceVersion: ignored,
  generation: ignored,
  selfLink: ignored,
  creationTimestamp: ignored,
  deletionTimestamp: ignored,
  deletionGracePeriodSeconds: ignored,
  finalizers: ignored,
  ownerReferences: ignored,
  managedFields: ignored,
});

const { sdkServer, eviction } = gameServerSpecSchema.shape;

const gameServerSpec = optionalFields({
  container: z.string(),
  ports: z.array(optionalFields({ ...portSchema.shape, containerPort: portNumber, hostPort: portNumber })),
  health: optionalFields({
    disabled: z.boolean(),
    initialDelaySeconds: int32,
    periodSeconds: int32,
    failureThreshold: int32,
  }),
  scheduling: schedulingSchema,
  sdkServer: optionalFields({ ...sdkServer.shape, grpcPort: portNumber, httpPort: portNumber }),
  eviction: eviction.partial(),
  players: optionalFields({ initialCapacity: count }),
  counters: z.record(z.string(), optionalFields({ count, capacity: count })),
  lists: z.record(z.string(), optionalFields({ capacity: int32.min(0), values: z.array(z.string()) })),
  immutableReplicas: z.int().min(1).max(1),
}).extend({ template: podTemplate });

const setSpec = optionalFields({
  scheduling: schedulingSchema,
  priorities: z.array(prioritySchema.partial({ order: true })),
  allocationOverflow: optionalFields({ labels: stringMap, annotations: stringMap }),
}).extend({ replicas, template: z.strictObject({ metadata: objectMeta.optional(), spec: gameServerSpec }) });

const fleetSpec = setSpec.partial({ replicas: true }).extend({
  strategy: optionalFields({
    type: z.enum(["RollingUpdate", "Recreate"]),
    rollingUpdate: optionalFields({ maxSurge: intOrString, maxUnavailable: intOrString }),
  }).optional(),
});

const allocationPolicySpec = z.strictObject({
  priority: int32.min(0),
  weight: count,
  connectionInfo: optionalFields({
    clusterName: z.string(),
    allocationEndpoints: z.array(z.string()),
    secretName: z.string(),
    serverCa: z.string(),
  })
    .extend({ namespace: z.string() })
    .optional(),
});

const resource = <Kind extends string, Spec extends z.ZodType>(kind: Kind, spec: Spec, apiVersion = API_VERSION) =>
  z.strictObject({
    apiVersion: z.literal(apiVersion),
    kind: z.literal(kind),
    metadata: objectMeta,
    spec,
    status: ignored.optional(),
  });

export const RESOURCE_SCHEMAS = {
  GameServer: resource("GameServer", gameServerSpec),
  GameServerSet: resource("GameServerSet", setSpec),
  Fleet: resource("Fleet", fleetSpec),
  FleetAutoscaler: resource("FleetAutoscaler", autoscalerSpec, AUTOSCALER_API_VERSION),
  GameServerAllocationPolicy: resource("GameServerAllocationPolicy", allocationPolicySpec, POLICY_API_VERSION),
};

export type ManifestKind = keyof typeof RESOURCE_SCHEMAS;
export type WrittenResource = z.infer<(typeof RESOURCE_SCHEMAS)[ManifestKind]>;
export type WrittenMetadata = z.infer<typeof objectMeta>;
export type WrittenServerSpec = z.infer<typeof gameServerSpec>;
export type WrittenSetSpec = z.infer<typeof setSpec>;
export type WrittenFleetSpec = z.infer<typeof fleetSpec>;
