import { type DescField, type DescMessage, ScalarType } from "@bufbuild/protobuf";
import { isWrapperDesc } from "@bufbuild/protobuf/wkt";
import { z } from "zod";

function scalarSchema(type: ScalarType | undefined): z.ZodType {
  if (type === ScalarType.STRING) return z.string();
  if (type === ScalarType.BOOL) return z.boolean();
  if (type === ScalarType.INT32) return z.int32();
  if (type === ScalarType.INT64) return z.union([z.string().regex(/^-?\d+$/), z.bigint()]);
  throw new Error(`no schema is known for the scalar type ${type}`);
}

function fieldSchema(field: DescField): z.ZodType {
  const choices = field.enum && z.enum(field.enum.values.map(({ name }) => name));
  const value = field.message ? messageSchema(field.message).nullable() : (choices ?? scalarSchema(field.scalar));
  if (field.fieldKind === "map") return z.record(z.string(), value);
  return field.fieldKind === "list" ? z.array(value) : value;
}

/** A protobuf message in its usual JSON form, for describing it. */
export function messageSchema(message: DescMessage): z.ZodType {
  if (isWrapperDesc(message)) return scalarSchema(message.fields[0].scalar);
  return z.strictObject(Object.fromEntries(message.fields.map((one) => [one.jsonName, fieldSchema(one).optional()])));
}
