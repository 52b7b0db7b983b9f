import { z } from "zod";

export const MAX_INT64 = 2n ** 63n - 1n;

/**
 * A non-negative int64 in decimal. Events and state hold these as text, so that plain JSON carries them without
 * rounding; arithmetic goes through `BigInt`.
 */
export type Int64 = string;

const DIGITS = /^(0|[1-9]\d{0,18})$/;

export const int64Schema = z.string().refine((text) => DIGITS.test(text) && BigInt(text) <= MAX_INT64, "not an int64");

export const clamp = (value: bigint, min: bigint, max: bigint): bigint => {
  if (value < min) return min;
  return value > max ? max : value;
};
