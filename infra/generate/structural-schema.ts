// From a zod schema to the structural OpenAPI schema that a CRD needs: no references, no unions, a type everywhere.
import { z } from "zod";
import { count, intOrString } from "../../shared/agones/field-schemas.ts";
import { podTemplate } from "../../shared/agones/pod-schema.ts";
import { DEFAULT_CAPACITY } from "../../shared/agones/stored.ts";
import { mapValues } from "../../shared/support/records.ts";

type OpenApi = Record<string, unknown>;

const KEEPS_UNKNOWN = { "x-kubernetes-preserve-unknown-fields": true };

const SPECIAL = new Map<unknown, OpenApi>([
  // A bound is a float in a CRD, so the format alone gives the upper one.
  [count, { type: "integer", format: "int64", minimum: 0 }],
  [intOrString, { "x-kubernetes-int-or-string": true }],
  // The webhook checks it. Spelt out, it would be too large for the annotation of `kubectl apply`.
  [podTemplate, { type: "object", description: "A PodTemplateSpec.", ...KEEPS_UNKNOWN }],
]);

/** By the end of a path, where `*` is any key or item. These apply on updates too, and inside a fleet's template. */
const DEFAULTS = Object.entries({
  "spec.immutableReplicas": 1,
  // Go's types lack it, so their updates would drop it.
  "status.immutableReplicas": 1,
  "spec.counters.*": {},
  "spec.counters.*.count": 0,
  "spec.counters.*.capacity": DEFAULT_CAPACITY,
  "spec.lists.*": {},
  "spec.lists.*.capacity": DEFAULT_CAPACITY,
  "spec.lists.*.values": [],
  "spec.priorities.*.order": "Ascending",
});

function structureOf(schema: z.core.$ZodType, path: string): OpenApi {
  const special = SPECIAL.get(schema);
  if (special) return special;
  if (schema instanceof z.ZodOptional) return structureOf(schema.unwrap(), path);
  if (schema instanceof z.ZodNullable) return { ...structureOf(schema.unwrap(), path), nullable: true };
  if (schema instanceof z.ZodUnknown) return KEEPS_UNKNOWN;
  if (schema instanceof z.ZodArray) return { type: "array", items: openApiOf(schema.element, `${path}.*`) };
  if (schema instanceof z.ZodRecord) {
    return { type: "object", additionalProperties: openApiOf(schema.valueType, `${path}.*`) };
  }
  if (schema instanceof z.ZodObject) {
    const shape: Record<string, z.ZodType> = schema.shape;
    const required = Object.keys(shape).filter((key) => !(shape[key] instanceof z.ZodOptional));
    const properties = mapValues(shape, (field, key) => openApiOf(field, `${path}.${key}`));
    return { type: "object", ...(required.length > 0 && { required }), properties };
  }
  const { type, enum: choices, minimum, maximum, format } = z.toJSONSchema(schema);
  if (typeof type !== "string") throw new Error(`${path} has a type that a CRD cannot state`);
  return { type, format, enum: choices, minimum, maximum };
}

export function openApiOf(schema: z.core.$ZodType, path: string): OpenApi {
  return {
    ...structureOf(schema, path),
    // As in Agones, so that server-side apply merges the values of several writers. Every other list is replaced whole.
    ...(path.endsWith(".lists.*.values") && { "x-kubernetes-list-type": "set" }),
    default: DEFAULTS.find(([end]) => path.endsWith(end))?.[1],
  };
}
