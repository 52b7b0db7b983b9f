// The api's side of shared/service/output-protocol.ts.
import { ErrorCode, type NatsConnection, NatsError } from "nats";
import type { z } from "zod";
import {
  nextReplySchema,
  OUTPUT_SUBJECT,
  OutputError,
  type OutputRequest,
  openReplySchema,
} from "../../shared/service/output-protocol.ts";
import { messageOf } from "../../shared/support/errors.ts";

const TIMEOUT_MS = 15_000;

async function ask<Reply>(nats: NatsConnection, subject: string, text: string, schema: z.ZodType<Reply>) {
  const response = await nats.request(subject, text, { timeout: TIMEOUT_MS }).catch((error: unknown) => {
    const hasNoResponder = error instanceof NatsError && error.code === ErrorCode.NoResponders;
    if (!hasNoResponder) throw new OutputError("unavailable", `its runtime did not answer: ${messageOf(error)}`);
    const cause = subject === OUTPUT_SUBJECT ? "no runtime that serves output is running" : "its runtime has stopped";
    throw new OutputError("unavailable", cause);
  });
  return schema.parse(response.json());
}

/** Gives the output in chunks of base64. Each failure is an `OutputError`. The session lasts until `signal` aborts. */
export async function requestOutput(
  nats: NatsConnection,
  request: OutputRequest,
  signal: AbortSignal,
): Promise<AsyncIterable<string>> {
  const opened = await ask(nats, OUTPUT_SUBJECT, JSON.stringify(request), openReplySchema);
  if ("fault" in opened) throw new OutputError(opened.fault, opened.message);
  const { session } = opened;
  // If this is lost, the session expires by itself.
  const close = () => void ask(nats, session, "close", nextReplySchema).catch(() => {});
  if (signal.aborted) close();
  signal.addEventListener("abort", close);

  async function* chunks() {
    for (;;) {
      signal.throwIfAborted();
      const reply = await ask(nats, session, "next", nextReplySchema);
      if ("fault" in reply) throw new OutputError(reply.fault, reply.message);
      if (reply.ended) return;
      if (reply.base64) yield reply.base64;
    }
  }
  return chunks();
}
