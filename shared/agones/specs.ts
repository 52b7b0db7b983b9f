// What users asked for, in the form that the log stores. check-manifest.ts turns manifests into these. They are part
// of the log format: a field may be added as optional, never changed or removed.
import { z } from "zod";
import { type Int64, int64Schema } from "../support/int64.ts";

export const stringMapSchema = z.record(z.string(), z.string());
export type StringMap = z.infer<typeof stringMapSchema>;

export const metadataSchema = z.strictObject({ labels: stringMapSchema, annotations: stringMapSchema });
export type Metadata = z.infer<typeof metadataSchema>;

export const schedulingSchema = z.enum(["Packed", "Distributed"]);
export type Scheduling = z.infer<typeof schedulingSchema>;

export const portSchema = z.strictObject({
  name: z.string().optional(),
  portPolicy: z.enum(["Dynamic", "Static", "Passthrough", "None"]),
  range: z.string(),
  protocol: z.enum(["UDP", "TCP", "TCPUDP"]),
  container: z.string().optional(),
  containerPort: z.int().optional(),
  hostPort: z.int().optional(),
});
export type Port = z.infer<typeof portSchema>;

const containerSchema = z.looseObject({
  name: z.string(),
  image: z.string().optional(),
  command: z.array(z.string()).optional(),
  args: z.array(z.string()).optional(),
  workingDir: z.string().optional(),
  env: z.array(z.looseObject({ name: z.string(), value: z.string().optional() })).optional(),
  restartPolicy: z.string().optional(),
});
export type Container = z.infer<typeof containerSchema>;

/** Loose throughout: a field that only Kubernetes understands must reach the Pod untouched. */
export const podTemplateSchema = z.looseObject({
  metadata: z.looseObject({ labels: stringMapSchema.optional(), annotations: stringMapSchema.optional() }).optional(),
  spec: z.looseObject({ containers: z.array(containerSchema), initContainers: z.array(containerSchema).optional() }),
});
export type PodTemplate = z.infer<typeof podTemplateSchema>;

export const counterSchema = z.strictObject({ count: int64Schema, capacity: int64Schema });
export type Counter = z.infer<typeof counterSchema>;

export const listSchema = z.strictObject({ capacity: int64Schema, values: z.array(z.string()) });
export type List = z.infer<typeof listSchema>;

export interface Players {
  capacity: Int64;
  ids: string[];
}

const healthSchema = z.strictObject({
  disabled: z.boolean(),
  initialDelaySeconds: z.int(),
  periodSeconds: z.int(),
  failureThreshold: z.int(),
});
export type Health = z.infer<typeof healthSchema>;

const sdkServerSchema = z.strictObject({
  logLevel: z.enum(["Error", "Info", "Debug", "Trace"]),
  grpcPort: z.int(),
  httpPort: z.int(),
});

const evictionSchema = z.strictObject({ safe: z.enum(["Never", "OnUpgrade", "Always"]) });

/** A GameServer's spec with every default applied. */
export const gameServerSpecSchema = z.strictObject({
  container: z.string(),
  ports: z.array(portSchema),
  health: healthSchema,
  scheduling: schedulingSchema,
  sdkServer: sdkServerSchema,
  eviction: evictionSchema,
  players: z.strictObject({ initialCapacity: int64Schema }).optional(),
  counters: z.record(z.string(), counterSchema).optional(),
  lists: z.record(z.string(), listSchema).optional(),
  template: podTemplateSchema,
});
export type GameServerSpec = z.infer<typeof gameServerSpecSchema>;

/** A GameServer's spec as a template holds it: as written, with defaults only in counters and lists. */
export const templateSpecSchema = gameServerSpecSchema.extend({
  container: z.string().optional(),
  ports: z.array(portSchema.partial()).optional(),
  health: healthSchema.partial().optional(),
  scheduling: schedulingSchema.optional(),
  sdkServer: sdkServerSchema.partial().optional(),
  eviction: evictionSchema.partial().optional(),
});
export type TemplateSpec = z.infer<typeof templateSpecSchema>;

export const gameServerTemplateSchema = z.strictObject({ metadata: metadataSchema, spec: templateSpecSchema });
export type GameServerTemplate = z.infer<typeof gameServerTemplateSchema>;

export const prioritySchema = z.strictObject({
  type: z.enum(["Counter", "List"]),
  key: z.string(),
  order: z.enum(["Ascending", "Descending"]),
});
export type Priority = z.infer<typeof prioritySchema>;

export const gameServerSetSpecSchema = z.strictObject({
  replicas: z.int().min(0),
  /** Only a set that a user made can lack it. */
  scheduling: schedulingSchema.optional(),
  priorities: z.array(prioritySchema).optional(),
  allocationOverflow: metadataSchema.optional(),
  template: gameServerTemplateSchema,
});
export type GameServerSetSpec = z.infer<typeof gameServerSetSpecSchema>;

const intOrPercentSchema = z.union([z.int(), z.string()]);

export const fleetSpecSchema = gameServerSetSpecSchema.extend({
  scheduling: schedulingSchema,
  strategy: z.strictObject({
    type: z.enum(["RollingUpdate", "Recreate"]),
    rollingUpdate: z.strictObject({ maxSurge: intOrPercentSchema, maxUnavailable: intOrPercentSchema }).optional(),
  }),
});
export type FleetSpec = z.infer<typeof fleetSpecSchema>;

export const allocationPolicySpecSchema = z.strictObject({
  priority: z.int().min(0),
  weight: int64Schema,
  connectionInfo: z
    .strictObject({
      clusterName: z.string().optional(),
      /** Absent means this cluster. */
      allocationEndpoints: z.array(z.string()).optional(),
      namespace: z.string(),
      secretName: z.string().optional(),
      /** PEM, in base64. */
      serverCa: z.string().optional(),
    })
    .optional(),
});
export type AllocationPolicySpec = z.infer<typeof allocationPolicySpecSchema>;
