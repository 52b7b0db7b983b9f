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

function addressFault({ type, address }: { type: string; address: string }): string | undefined {
  const quote = (text: string) => JSON.stringify(text.slice(0, 300));
  if (!ADDRESS_TYPES.includes(type)) {
    return `${quote(type)} is not an address type; choose from ${ADDRESS_TYPES.join(", ")}`;
  }
  if (type.endsWith("IP")) return isIP(address) ? undefined : `${type}: ${quote(address)} is not an IP address`;
  return HOST_NAME.test(address) ? undefined : `${type}: ${quote(address)} is not a host name`;
}

const address = z.strictObject({ type: z.string(), address: z.string() }).superRefine((value, context) => {
  const message = addressFault(value);
  if (message) context.addIssue({ code: "custom", message });
});
const addresses = z.array(address).max(MAX_ADDRESSES, `a node has at most ${MAX_ADDRESSES} addresses`);
const node = z.string().min(1).max(253);

export const drillSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("address"), node, addresses }),
  z.strictObject({ type: z.literal("replace"), node }),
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

export function checkDrill(given: unknown): Drill {
  const parsed = drillSchema.safeParse(given);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  const where = issue?.code === "custom" ? "" : `${issue?.path.join(".") || "the drill"}: `;
  throw new DrillError("invalid", `${where}${issue?.message}`);
}

/** Resolves once the node's new state is in the log, at or before `position`. Rejects with a `DrillError`. */
export async function requestDrill(nats: NatsConnection, drill: Drill): Promise<{ position: number }> {
  const request = JSON.stringify(checkDrill(drill));
  const answer = await nats.request(DRILL_SUBJECT, request, { timeout: TIMEOUT_MS }).catch((error: unknown) => {
    const isAbsent = error instanceof NatsError && error.code === ErrorCode.NoResponders;
    const message = isAbsent
      ? "no local runtime is running, and drills work only on its nodes"
      : `the local runtime did not answer (${messageOf(error)}); the drill may still take effect`;
    throw new DrillError("unavailable", message);
  });
  const reply = replySchema.parse(answer.json());
  if ("fault" in reply) throw new DrillError(reply.fault, reply.message);
  return reply;
}
