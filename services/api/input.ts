import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { DEFAULT_NAMESPACE } from "../../shared/agones/names.ts";
import { kindNamed, type Target, type ViewKind } from "../../shared/agones/views-kinds.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { parseJson } from "../../shared/support/json.ts";
import { Refusal } from "./errors.ts";

export const flag = z.stringbool().default(false);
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

const paramsSchema = z.object({ kind: z.string(), name: z.string().default("") });

export function kindIn(request: FastifyRequest): ViewKind {
  try {
    return kindNamed(checked(paramsSchema, request.params).kind);
  } catch (error) {
    throw new Refusal("NotFound", messageOf(error));
  }
}

const targetQuery = z.strictObject({ namespace: namespace.default(DEFAULT_NAMESPACE) });

export const targetOf = (request: FastifyRequest): Target => ({
  kind: kindIn(request),
  name: checked(paramsSchema, request.params).name,
  ...checked(targetQuery, request.query),
});
