// Builders for the definitions in sections/.
import { z } from "zod";

export interface Setting<Value> {
  schema: z.ZodType<Value>;
  /** The default. */
  fallback: Value;
  description: string;
  /** How text from a flag or variable is read: as it is, as YAML, or as YAML whose entries may be set one by one. */
  form: "text" | "yaml" | "map";
  secret?: true;
}

export const text = (fallback: string, description: string): Setting<string> => ({
  schema: z.string(),
  fallback,
  description,
  form: "text",
});

export const secret = (description: string): Setting<string> => ({ ...text("", description), secret: true });

export const value = <Value>(schema: z.ZodType<Value>, fallback: Value, description: string): Setting<Value> => ({
  schema,
  fallback,
  description,
  form: "yaml",
});

export const map = <Value>(
  entry: z.ZodType<Value>,
  fallback: Record<string, Value>,
  description: string,
): Setting<Record<string, Value>> => ({ schema: z.record(z.string(), entry), fallback, description, form: "map" });

export const flag = (fallback: boolean, description: string) => value(z.boolean(), fallback, description);

export const integer = (fallback: number, min: number, max: number, description: string) =>
  value(z.int().min(min).max(max), fallback, description);

/** 0 picks a free port. */
export const port = (fallback: number, description: string) => integer(fallback, 0, 65_535, description);
