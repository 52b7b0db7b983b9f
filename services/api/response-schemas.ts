// Schemas of the responses that several routes share. An `id` becomes the schema's name in the OpenAPI document.
import { z } from "zod";
import { stringMap } from "../../shared/agones/field-schemas.ts";
import { RESOURCE_SCHEMAS } from "../../shared/agones/manifest-schemas.ts";
import { STATUS_SCHEMAS } from "../../shared/agones/status-schemas.ts";
import { addressSchema } from "../../shared/domain/entities.ts";
import { eventSchema } from "../../shared/domain/events.ts";
import { failureSchema } from "./errors.ts";

const identity = {
  name: z.string(),
  uid: z.string(),
  resourceVersion: z.string(),
  creationTimestamp: z.iso.datetime(),
};

const ownerReference = z.strictObject({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  uid: z.string(),
  controller: z.boolean(),
  blockOwnerDeletion: z.boolean(),
});

const metadata = z
  .strictObject({
    ...identity,
    namespace: z.string(),
    generation: z.int(),
    generateName: z.string().optional(),
    deletionTimestamp: z.iso.datetime().optional(),
    labels: stringMap.optional(),
    annotations: stringMap.optional(),
    ownerReferences: z.array(ownerReference).optional(),
    finalizers: z.array(z.string()).optional(),
  })
  .meta({ id: "Metadata" });

const statuses: Partial<Record<string, z.ZodType>> = STATUS_SCHEMAS;
const resources = Object.entries(RESOURCE_SCHEMAS).map(([id, { shape }]) =>
  z.strictObject({ ...shape, metadata, status: statuses[id] ?? z.never().optional() }).meta({ id }),
);

export const nodeResponse: z.ZodType = z
  .strictObject({
    apiVersion: z.literal("v1"),
    kind: z.literal("Node"),
    metadata: z.strictObject(identity),
    spec: z.strictObject({ unschedulable: z.boolean().optional() }),
    status: z.strictObject({
      addresses: z.array(addressSchema),
      conditions: z.array(z.strictObject({ type: z.string(), status: z.string() })),
    }),
  })
  .meta({ id: "Node" });

export const objectResponse: z.ZodType = z.union([...resources, nodeResponse]).meta({ id: "Resource" });

export const listResponse: z.ZodType = z.strictObject({
  apiVersion: z.literal("v1"),
  kind: z.literal("List"),
  metadata: z.strictObject({ resourceVersion: z.string() }),
  items: z.array(objectResponse),
});

/** The fields that the api adds to each logged event. */
const envelope = { position: z.int(), index: z.int(), time: z.iso.datetime(), by: z.string() };

const events = eventSchema.options.map(({ shape }) => {
  const id = `${shape.type.value}Event`;
  // HorizonMoved has a `position` of its own. That would clash with the envelope's, so it is sent as `horizon`.
  const renamed = shape.type.value === "HorizonMoved" ? { position: envelope.position, horizon: z.int() } : {};
  const added = shape.type.value === "MatchEnded" ? { labels: stringMap } : {};
  const fields: object = { ...envelope, ...shape, ...renamed, ...added };
  return z.strictObject(fields as z.ZodRawShape).meta({ id });
});

export const eventResponse: z.ZodType = z.union(events).meta({ id: "Event" });
export const failureLine = z.strictObject({ error: failureSchema });
export const eventLine = z.union([eventResponse, z.strictObject({ cursor: z.int() }), failureLine]);
