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

// A schema takes some 20 kB, so settings of one kind share theirs.
const anyText = z.string();
const anyFlag = z.boolean();

export const text = (fallback: string, description: string): Setting<string> => ({
  schema: anyText,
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

export const flag = (fallback: boolean, description: string) => value(anyFlag, fallback, description);

/** The schema is built when it is asked for, since a process is given few of these. */
export const integer = (fallback: number, min: number, max: number, description: string): Setting<number> => ({
  get schema() {
    return z.int().min(min).max(max);
  },
  fallback,
  description,
  form: "yaml",
});

/** 0 picks a free port. */
export const port = (fallback: number, description: string) => integer(fallback, 0, 65_535, description);
