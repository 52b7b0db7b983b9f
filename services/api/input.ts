import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { DEFAULT_NAMESPACE } from "../../shared/agones/names.ts";
import { kindNamed, VIEW_KINDS, type ViewKind } from "../../shared/domain/view-kinds.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { parseJson } from "../../shared/support/json.ts";
import { Refusal } from "./errors.ts";

export const flag = z.stringbool().meta({ type: "boolean" });
export const position = z
  .string()
  .regex(/^\d{1,15}$/, "must be a whole number")
  .transform(Number);
export const namespace = z
  .string()
  .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, "must be at most 63 lower-case letters, digits and hyphens");

export function checked<Value>(schema: z.ZodType<Value>, given: unknown): Value {
  const parsed = schema.safeParse(given);
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.map(({ path, message }) => [...path.slice(0, 1), message].join(": "));
  throw new Refusal("Invalid", faults.slice(0, 5).join("; "));
}

export const bytesOf = ({ body }: FastifyRequest): Buffer => (Buffer.isBuffer(body) ? body : Buffer.alloc(0));

export function jsonOf(request: FastifyRequest): unknown {
  try {
    return parseJson(bytesOf(request).toString());
  } catch (error) {
    throw new Refusal("Invalid", `the body is not JSON: ${messageOf(error)}`);
  }
}

/** The kind is part of the path, so an unknown one is a route that does not exist. */
function kindAt(text: string): ViewKind {
  try {
    return kindNamed(text);
  } catch (error) {
    throw new Refusal("NotFound", messageOf(error));
  }
}

const plurals = Object.values(VIEW_KINDS).map(({ plural }) => plural);
const kind = z
  .string()
  .describe(`One of ${plurals.join(", ")}, in any spelling that kubectl takes.`)
  .transform(kindAt);
export const kindParams = z.object({ kind });

/** What a route about one object declares. Together they make a `Target`. */
export const aboutObject = {
  params: z.object({ kind, name: z.string() }),
  query: z.strictObject({ namespace: namespace.default(DEFAULT_NAMESPACE) }),
};
