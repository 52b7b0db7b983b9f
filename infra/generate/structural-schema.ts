// Converts a zod schema to the structural schema that a CRD needs, which has no references and no unions.
import { z } from "zod";
import { DEFAULT_CAPACITY } from "../../shared/agones/defaults.ts";
import { count, intOrString } from "../../shared/agones/field-schemas.ts";
import { podTemplate } from "../../shared/agones/pod-schema.ts";
import { mapValues } from "../../shared/support/records.ts";

type StructuralSchema = Record<string, unknown>;

const PRESERVE_UNKNOWN_FIELDS = { "x-kubernetes-preserve-unknown-fields": true };

const SPECIAL_CASES = new Map<unknown, StructuralSchema>([
  // A CRD holds bounds as floats, which cannot state the largest int64. The format gives that bound instead.
  [count, { type: "integer", format: "int64", minimum: 0 }],
  [intOrString, { "x-kubernetes-int-or-string": true }],
  // The webhook validates pod templates. In full, this schema would not fit the annotation that `kubectl apply` writes.
  [podTemplate, { type: "object", description: "A PodTemplateSpec.", ...PRESERVE_UNKNOWN_FIELDS }],
]);

/**
 * Default values, by the end of a field's path, where `*` is any key or item. Kubernetes applies them on updates too.
 * As only the end must match, they also hold inside a fleet's template.
 */
const DEFAULTS = Object.entries({
  "spec.immutableReplicas": 1,
  // Agones's Go types lack this field, so an update by a Go client would drop it.
  "status.immutableReplicas": 1,
  "spec.counters.*": {},
  "spec.counters.*.count": 0,
  "spec.counters.*.capacity": DEFAULT_CAPACITY,
  "spec.lists.*": {},
  "spec.lists.*.capacity": DEFAULT_CAPACITY,
  "spec.lists.*.values": [],
  "spec.priorities.*.order": "Ascending",
});

function convertType(schema: z.core.$ZodType, path: string): StructuralSchema {
  const special = SPECIAL_CASES.get(schema);
  if (special) return special;
  if (schema instanceof z.ZodOptional) return convertType(schema.unwrap(), path);
  if (schema instanceof z.ZodNullable) return { ...convertType(schema.unwrap(), path), nullable: true };
  if (schema instanceof z.ZodUnknown) return PRESERVE_UNKNOWN_FIELDS;
  if (schema instanceof z.ZodArray) return { type: "array", items: structuralSchemaOf(schema.element, `${path}.*`) };
  if (schema instanceof z.ZodRecord) {
    return { type: "object", additionalProperties: structuralSchemaOf(schema.valueType, `${path}.*`) };
  }
  if (schema instanceof z.ZodObject) {
    const shape: Record<string, z.ZodType> = schema.shape;
    const required = Object.keys(shape).filter((key) => !(shape[key] instanceof z.ZodOptional));
    const properties = mapValues(shape, (field, key) => structuralSchemaOf(field, `${path}.${key}`));
    return { type: "object", ...(required.length > 0 && { required }), properties };
  }
  const { type, enum: choices, minimum, maximum, format } = z.toJSONSchema(schema);
  if (typeof type !== "string") throw new Error(`${path} has a type that a CRD cannot state`);
  return { type, format, enum: choices, minimum, maximum };
}

export function structuralSchemaOf(schema: z.core.$ZodType, path: string): StructuralSchema {
  const converted = { ...convertType(schema, path) };
  // As in Agones, so that server-side apply merges the values of several writers. Every other list is replaced whole.
  if (path.endsWith(".lists.*.values")) converted["x-kubernetes-list-type"] = "set";
  const [, defaultValue] = DEFAULTS.find(([pathEnd]) => path.endsWith(pathEnd)) ?? [];
  return { ...converted, default: defaultValue };
}
