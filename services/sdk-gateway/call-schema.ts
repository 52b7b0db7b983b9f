import { z } from "zod";
import type { Call } from "../../shared/domain/sdk-call.ts";
import { MAX_VERDICT_LENGTH } from "../../shared/sdk/protocol.ts";

const callSchema: z.ZodType<Call> = z.strictObject({
  session: z.string().regex(/^[\w-]{1,64}$/),
  number: z.int().min(1),
  allocations: z.int().min(0),
  request: z.discriminatedUnion("kind", [
    z.strictObject({ kind: z.enum(["ready", "allocate", "shutdown"]) }),
    z.strictObject({ kind: z.literal("reserve"), seconds: z.string().regex(/^-?\d{1,19}$/) }),
    z.strictObject({
      kind: z.literal("unhealthy"),
      message: z
        .string()
        .max(MAX_VERDICT_LENGTH)
        .regex(/^\P{Cc}*$/u),
    }),
    z.strictObject({ kind: z.enum(["label", "annotation"]), key: z.string(), value: z.string() }),
  ]),
});

export function parseCall(text: string): Call | undefined {
  try {
    return callSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
