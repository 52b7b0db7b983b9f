// Drills change a local node on purpose, to rehearse what a cloud does by accident.
import { isIP } from "node:net";
import { ErrorCode, type NatsConnection, NatsError } from "nats";
import { z } from "zod";
import { messageOf, UserError } from "../support/errors.ts";

export const DRILL_SUBJECT = "matchyard.local.drill";
const TIMEOUT_MS = 15_000;
const MAX_ADDRESSES = 64;
const ADDRESS_TYPES = ["ExternalDNS", "ExternalIP", "InternalDNS", "InternalIP", "Hostname"];
const HOST_NAME = /^[a-z0-9]([a-z0-9_.-]{0,251}[a-z0-9.])?$/i;

function addressProblem({ type, address }: { type: string; address: string }): string | undefined {
  const quote = (text: string) => JSON.stringify(text.slice(0, 300));
  if (!ADDRESS_TYPES.includes(type)) {
    return `${quote(type)} is not an address type; choose from ${ADDRESS_TYPES.join(", ")}`;
  }
  if (type.endsWith("IP")) return isIP(address) ? undefined : `${type}: ${quote(address)} is not an IP address`;
  return HOST_NAME.test(address) ? undefined : `${type}: ${quote(address)} is not a host name`;
}

const addressSchema = z.strictObject({ type: z.string(), address: z.string() }).superRefine((value, context) => {
  const message = addressProblem(value);
  if (message) context.addIssue({ code: "custom", message });
});
const addressesSchema = z.array(addressSchema).max(MAX_ADDRESSES, `a node has at most ${MAX_ADDRESSES} addresses`);
const nodeNameSchema = z.string().min(1).max(253);

export const drillSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("address"), node: nodeNameSchema, addresses: addressesSchema }),
  z.strictObject({ type: z.literal("replace"), node: nodeNameSchema }),
]);
export type Drill = z.infer<typeof drillSchema>;

const replySchema = z.union([
  z.object({ position: z.int() }),
  z.object({ fault: z.enum(["invalid", "unknown-node", "unavailable"]), message: z.string() }),
]);
export type DrillReply = z.infer<typeof replySchema>;
export type DrillFault = Extract<DrillReply, { fault: string }>["fault"];

export class DrillError extends UserError {
  readonly fault: DrillFault;

  constructor(fault: DrillFault, message: string) {
    super(message);
    this.fault = fault;
  }
}

/** Throws a `DrillError` that names the first thing wrong with the drill. */
export function checkDrill(given: unknown): Drill {
  const parsed = drillSchema.safeParse(given);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  // The message about an address already says which one it means.
  if (issue?.code === "custom") throw new DrillError("invalid", issue.message);
  const field = issue?.path.join(".") || "the drill";
  throw new DrillError("invalid", `${field}: ${issue?.message}`);
}

/** Resolves once the node's new state is in the log, at or before `position`. Rejects with a `DrillError`. */
export async function requestDrill(nats: NatsConnection, drill: Drill): Promise<{ position: number }> {
  const request = JSON.stringify(checkDrill(drill));
  const response = await nats.request(DRILL_SUBJECT, request, { timeout: TIMEOUT_MS }).catch((error: unknown) => {
    const hasNoResponder = error instanceof NatsError && error.code === ErrorCode.NoResponders;
    const message = hasNoResponder
      ? "no local runtime is running, and drills work only on its nodes"
      : `the local runtime did not answer (${messageOf(error)}); the drill may still take effect`;
    throw new DrillError("unavailable", message);
  });
  const reply = replySchema.parse(response.json());
  if ("fault" in reply) throw new DrillError(reply.fault, reply.message);
  return reply;
}
