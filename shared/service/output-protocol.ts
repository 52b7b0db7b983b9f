// How the api gets a container's output from the runtime, over NATS. The api opens a session, and then asks for one
// chunk at a time, so a slow reader makes nobody buffer more than that.
import { z } from "zod";
import { SIDECAR_NAME } from "../agones/names.ts";
import { UserError } from "../support/errors.ts";

export const OUTPUT_SUBJECT = "matchyard.runtime.output";
/** The most that a source may give at once. In base64, it is well within NATS's smallest usual `max_payload`. */
export const MAX_CHUNK_BYTES = 256 * 1024;

export const outputRequestSchema = z.object({
  key: z.string(),
  /** How far the api has read the log. A runtime that is behind might not know the server yet. */
  position: z.int(),
  /** The game's, if absent. */
  container: z.string().optional(),
  /** Only this many of the last lines. */
  tail: z.int().min(0).optional(),
  follow: z.boolean().optional(),
  /** The last run that has ended. */
  previous: z.boolean().optional(),
});
export type OutputRequest = z.infer<typeof outputRequestSchema>;

export const isSidecar = (container: string | undefined): boolean =>
  container === "sidecar" || container === SIDECAR_NAME;

const faultSchema = z.object({ fault: z.enum(["gone", "notStarted", "invalid", "unavailable"]), message: z.string() });
export type OutputFault = z.infer<typeof faultSchema>["fault"];

/** `session` is the subject that takes the messages `next` and `close`. */
export const openReplySchema = z.union([z.object({ session: z.string() }), faultSchema]);
/** `base64` is empty if the container has printed nothing for a while. */
export const nextReplySchema = z.union([z.object({ base64: z.string(), ended: z.boolean() }), faultSchema]);
export type OutputReply = z.infer<typeof openReplySchema | typeof nextReplySchema>;

export class OutputError extends UserError {
  readonly fault: OutputFault;

  constructor(fault: OutputFault, message: string) {
    super(message);
    this.fault = fault;
  }
}
