// Schemas of the field types that manifests share.
import { z } from "zod";
import { MAX_INT64 } from "../support/int64.ts";

/** An object that takes only these fields, and needs none of them. */
export const optionalFields = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).partial();

export const int32 = z.int32();
export const stringMap = z.record(z.string(), z.string());
export const intOrString = z.union([int32, z.string()], "must be a whole number or text");

const COUNT_RULE = `must be a whole number from 0 to ${MAX_INT64}`;
/** A non-negative int64, as `parseJson` and `parseDocuments` give it. */
export const count = z.union(
  [z.int(COUNT_RULE).min(0, COUNT_RULE), z.bigint().min(0n, COUNT_RULE).max(MAX_INT64, COUNT_RULE)],
  COUNT_RULE,
);

const QUANTITY_RULE = "must be a quantity, such as 2, 500m or 64Mi";
export const QUANTITY = /^([-+]?(?:\d+(?:\.\d*)?|\.\d+))(?:([KMGTPE]i|[numkMGTPE])|[eE]([-+]?\d{1,2}))?$/;
export const quantity = z.union([z.number(), z.string().regex(QUANTITY, QUANTITY_RULE)], QUANTITY_RULE);
