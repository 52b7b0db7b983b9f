// How the api asks the local runtime, over NATS, to cordon or uncordon one of its nodes.
import { z } from "zod";

export const CORDON_SUBJECT = "matchyard.local.cordon";

export const cordonRequestSchema = z.object({ node: z.string(), unschedulable: z.boolean() });
export type CordonRequest = z.infer<typeof cordonRequestSchema>;

/** It is sent once the log has the new state of the node. */
export const cordonReplySchema = z.union([
  z.object({ changed: z.boolean() }),
  z.object({ fault: z.enum(["invalid", "unknown-node", "unavailable"]), message: z.string() }),
]);
