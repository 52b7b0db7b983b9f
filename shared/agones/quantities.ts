import { QUANTITY } from "./field-schemas.ts";

export type Quantities = Record<string, string | number>;

const DECIMAL_EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** A quantity as a number. The exponent is applied in text, so that `100m` and `0.1` give exactly the same number. */
export function amountOf(quantity: string | number): number {
  if (typeof quantity === "number") return quantity;
  const [, digits, suffix = "", exponent = "0"] = QUANTITY.exec(quantity) ?? [];
  if (suffix.endsWith("i")) return Number(digits) * 1024 ** ("KMGTPE".indexOf(suffix.charAt(0)) + 1);
  return Number(`${digits}e${DECIMAL_EXPONENTS[suffix] ?? exponent}`);
}
