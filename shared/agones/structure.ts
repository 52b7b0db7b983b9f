// Checks a value against a schema as Kubernetes would, and words each fault for the person who wrote the file.
import { z } from "zod";
import { isRecord } from "../support/json.ts";
import { quote } from "../support/quote.ts";
import { getOwn, mapValues } from "../support/records.ts";
import { closestMatch } from "../support/suggest.ts";
import { type Cause, invalid, required } from "./metadata.ts";

type Path = readonly PropertyKey[];

/** Beyond this many, faults are no longer reported: nobody reads that far, and a hostile file could hold a million. */
export const MAX_CAUSES = 100;
const MOST_FIELDS_LISTED = 12;

export function formatPath(path: Path): string {
  const steps = path.map((key) => {
    if (typeof key === "number") return `[${key}]`;
    return /^[\w-]{1,63}$/.test(String(key)) ? `.${String(key)}` : `[${quote(String(key))}]`;
  });
  return steps.join("").replace(/^\./, "");
}

function unwrapped(schema: unknown): unknown {
  return schema instanceof z.ZodOptional || schema instanceof z.ZodLazy ? unwrapped(schema.unwrap()) : schema;
}

function childSchema(schema: unknown, key: PropertyKey): unknown {
  if (schema instanceof z.ZodObject) return unwrapped(getOwn(schema.shape, String(key)));
  if (schema instanceof z.ZodArray) return unwrapped(schema.element);
  return schema instanceof z.ZodRecord ? unwrapped(schema.valueType) : undefined;
}

/** Go writes an unset field as its type's zero. Where that is no valid value, it can mean nothing else. */
function isUnset(schema: unknown, value: unknown): boolean {
  if (value === "") return schema instanceof z.ZodEnum;
  if (value === 0) return schema instanceof z.ZodNumber && !schema.safeParse(0).success;
  return value === null && schema !== undefined;
}

/** A copy in which an unset field is absent, and a bare key such as a counter's `rooms:` has all its defaults. */
export function withoutUnset(schema: unknown, value: unknown): unknown {
  if (Array.isArray(value) && schema instanceof z.ZodArray) {
    return value.map((item) => withoutUnset(childSchema(schema, 0), item));
  }
  if (!isRecord(value) || !(schema instanceof z.ZodObject || schema instanceof z.ZodRecord)) return value;
  const valueOfBareKey = schema instanceof z.ZodRecord && childSchema(schema, "") instanceof z.ZodObject ? {} : null;
  const fields = mapValues(value, (item, key) => withoutUnset(childSchema(schema, key), item ?? valueOfBareKey));
  return Object.fromEntries(Object.entries(fields).filter(([key, item]) => !isUnset(childSchema(schema, key), item)));
}

function valueAt(root: unknown, path: Path): unknown {
  let value = root;
  for (const key of path) {
    if (value === null || value === undefined) return undefined;
    value = getOwn(value as Record<string, unknown>, String(key));
  }
  return value;
}

export function describeValue(value: unknown): string {
  if (typeof value === "string") return `the text ${quote(value)}`;
  if (value === null) return "empty";
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "a map";
  return String(value);
}

const TYPE_WORDS: Record<string, string> = {
  string: "text",
  number: "a whole number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a map",
  record: "a map",
};

function wrongType(expected: string, value: unknown): string {
  if (typeof value === "bigint" && expected === "number") return `${value} is out of range`;
  const hint = expected === "string" && typeof value !== "object" ? "; put it in quotes" : "";
  return `must be ${getOwn(TYPE_WORDS, expected) ?? expected}, not ${describeValue(value)}${hint}`;
}

export function notSupported(path: string, value: unknown, choices: readonly string[]): Cause {
  const guess = typeof value === "string" ? closestMatch(value, choices) : undefined;
  const shown = typeof value === "string" ? quote(value) : describeValue(value);
  const message = `${shown} is not one of ${choices.map(quote).join(", ")}`;
  return { path, type: "FieldValueNotSupported", message: guess ? `${message}; did you mean "${guess}"?` : message };
}

function unknownField(parent: unknown, path: Path, key: string): Cause {
  const known = parent instanceof z.ZodObject ? Object.keys(parent.shape) : [];
  const guess = closestMatch(key, known);
  const listed = known.length <= MOST_FIELDS_LISTED ? `; the fields here are ${known.join(", ")}` : "";
  const message = `unknown field ${quote(key)}${guess ? `; did you mean "${guess}"?` : listed}`;
  return { path: formatPath([...path, key]), type: "UnknownField", message };
}

function causesOf(issue: z.core.$ZodIssue, schema: z.ZodType, root: unknown): Cause[] {
  const path = formatPath(issue.path);
  const value = valueAt(root, issue.path);
  if (value === undefined) return [required(path, "is required")];
  switch (issue.code) {
    case "unrecognized_keys": {
      const parent = issue.path.reduce(childSchema, unwrapped(schema));
      return issue.keys.slice(0, MAX_CAUSES).map((key) => unknownField(parent, issue.path, key));
    }
    case "invalid_type":
      return [{ path, type: "FieldValueTypeInvalid", message: wrongType(issue.expected, value) }];
    case "invalid_value":
      return [notSupported(path, value, issue.values.map(String))];
    case "too_small":
      return [invalid(path, `must be at least ${issue.minimum}, not ${describeValue(value)}`)];
    case "too_big":
      return [invalid(path, `must be at most ${issue.maximum}, not ${describeValue(value)}`)];
    default:
      return [invalid(path, `${issue.message}, not ${describeValue(value)}`)];
  }
}

function removeFaultyFields(root: unknown, issue: z.core.$ZodIssue): void {
  const paths = issue.code === "unrecognized_keys" ? issue.keys.map((key) => [...issue.path, key]) : [issue.path];
  for (const path of paths) {
    const parent = valueAt(root, path.slice(0, -1));
    if (isRecord(parent)) delete parent[String(path.at(-1))];
  }
}

export interface StructureCheck<Value> {
  causes: Cause[];
  /** The value without its faulty fields, so that further checks can run. Undefined if one of those is required. */
  value: Value | undefined;
}

export function checkStructure<Value>(schema: z.ZodType<Value>, written: unknown): StructureCheck<Value> {
  const value = withoutUnset(unwrapped(schema), written);
  const { data, error } = schema.safeParse(value);
  if (!error) return { causes: [], value: data };
  const causes = error.issues.slice(0, MAX_CAUSES).flatMap((issue) => causesOf(issue, schema, value));
  for (const issue of error.issues) removeFaultyFields(value, issue);
  const lastCauseByPath = new Map(causes.map((cause) => [cause.path, cause]));
  return { causes: [...lastCauseByPath.values()], value: schema.safeParse(value).data };
}
