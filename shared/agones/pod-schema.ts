// The structure of a pod template in Kubernetes 1.35. A type is written as `field?:type[]`, where `?` marks an
// optional field, `[]` a list and `{}` a map.
import { z } from "zod";
import { int32, intOrString, quantity } from "./field-schemas.ts";
import { POD_FIELDS } from "./pod-fields.ts";
import type { PodTemplate } from "./specs.ts";

/** What the client's models lack: fields new in 1.35, and the spec that a game server cannot do without. */
const ADDITIONS: Record<string, string> = {
  PodTemplateSpec: "spec:PodSpec",
  PodSpec: "workloadRef?:WorkloadReference",
  WorkloadReference: "name:string podGroup:string podGroupReplicaKey?:string",
  PodCertificateProjection: "userAnnotations?:string{}",
};

const schemas = new Map<string, z.ZodType>([
  ["string", z.string()],
  ["boolean", z.boolean()],
  ["int32", int32],
  ["int64", z.int()],
  ["intOrString", intOrString],
  ["quantity", quantity],
  ["object", z.record(z.string(), z.json())],
]);

function objectSchema(name: string): z.ZodType {
  const fields = [POD_FIELDS[name], ADDITIONS[name]].flatMap((text) => text?.split(" ") ?? []);
  if (fields.length === 0) throw new Error(`the pod type ${name} is not in the table`);
  const shape = fields.map((field) => {
    const [key = "", type = ""] = field.split(":");
    if (key.endsWith("?")) return [key.slice(0, -1), schemaOf(type).optional()];
    return [key, schemaOf(type)];
  });
  return z.strictObject(Object.fromEntries(shape));
}

/** Lazy, because a template uses few of the types. Zod calls the getter at each `unwrap`, so it keeps its result. */
function lazySchema(name: string): z.ZodType {
  let built: z.ZodType | undefined;
  return z.lazy(() => {
    built ??= objectSchema(name);
    return built;
  });
}

function schemaOf(type: string): z.ZodType {
  if (type.endsWith("[]")) return z.array(schemaOf(type.slice(0, -2)));
  if (type.endsWith("{}")) return z.record(z.string(), schemaOf(type.slice(0, -2)));
  const schema = schemas.get(type) ?? lazySchema(type);
  schemas.set(type, schema);
  return schema;
}

export const podTemplate = schemaOf("PodTemplateSpec") as z.ZodType<PodTemplate>;
