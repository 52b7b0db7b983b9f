// Validates the calls that sidecars send. A sidecar shares its pod with the game, so nothing that it sends is trusted.
import { z } from "zod";
import type { SdkCall } from "../../shared/domain/sdk-call.ts";
import { MAX_VERDICT_LENGTH } from "../../shared/sdk/protocol.ts";

function isInt64(text: string): boolean {
  if (!/^(0|-?[1-9]\d{0,18})$/.test(text)) return false;
  const value = BigInt(text);
  return BigInt.asIntN(64, value) === value;
}

const int64 = z.string().refine(isInt64);
const name = z.string();
const count = z.int().min(0);

const callSchema: z.ZodType<SdkCall> = z.strictObject({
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
    z.strictObject({
      kind: z.literal("counter"),
      name,
      capacity: int64.optional(),
      count: int64.optional(),
      amount: int64.optional(),
    }),
    z.strictObject({
      kind: z.literal("list"),
      name,
      capacity: int64.optional(),
      values: z.array(z.string()).optional(),
    }),
    z.strictObject({ kind: z.enum(["listAdd", "listRemove"]), name, value: z.string() }),
    z.strictObject({ kind: z.enum(["playerConnect", "playerDisconnect"]), value: z.string() }),
    z.strictObject({ kind: z.literal("playerCapacity"), capacity: int64 }),
    z.strictObject({
      kind: z.literal("probe"),
      players: z.strictObject({ present: count, awaited: count, capacity: count }).optional(),
      empty: z.strictObject({ forMs: count, hadPlayers: z.boolean() }).optional(),
    }),
  ]),
});

export function parseCall(text: string): SdkCall | undefined {
  try {
    return callSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
