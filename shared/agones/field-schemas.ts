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

export type Quantities = Record<string, string | number>;

const DECIMAL_EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** A quantity as a number. The exponent is applied in text, so that `100m` and `0.1` give exactly the same number. */
export function quantityValue(quantity: string | number): number {
  if (typeof quantity === "number") return quantity;
  const [, digits, suffix = "", exponent = "0"] = QUANTITY.exec(quantity) ?? [];
  if (suffix.endsWith("i")) return Number(digits) * 1024 ** ("KMGTPE".indexOf(suffix.charAt(0)) + 1);
  return Number(`${digits}e${DECIMAL_EXPONENTS[suffix] ?? exponent}`);
}
