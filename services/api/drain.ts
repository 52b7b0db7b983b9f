// Closing on a client that is still sending resets the connection, and it sees a broken pipe in place of the answer.
import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import type { FastifyReply } from "fastify";
import type { Clock } from "../../shared/support/clock.ts";
import { stringifyJson } from "../../shared/support/json.ts";
import type { Failure } from "./errors.ts";

export const MAX_DRAINED_BYTES = 64 * 1024 * 1024;
export const DRAIN_WITHIN_MS = 30_000;

export const isStillSending = ({ complete, destroyed, headers }: IncomingMessage): boolean =>
  !complete && !destroyed && (headers["transfer-encoding"] !== undefined || Number(headers["content-length"]) > 0);

/** Answers at once, and discards the rest of the body before it closes: many clients read nothing until they have sent all. */
export function refuseAndDrain(reply: FastifyReply, failure: Failure, clock: Clock): void {
  const { raw: response } = reply.hijack();
  const { req: request } = response;
  const text = stringifyJson(failure);
  response.writeHead(failure.code, {
    ...(reply.getHeaders() as OutgoingHttpHeaders),
    "content-type": "application/json; charset=utf-8",
    "content-length": Buffer.byteLength(text),
    connection: "close",
  });
  response.write(text);
  const cut = () => response.destroy();
  response.once("close", clock.after(DRAIN_WITHIN_MS, cut));
  let drained = 0;
  request.on("data", (chunk: Buffer) => {
    drained += chunk.length;
    if (drained > MAX_DRAINED_BYTES) cut();
  });
  request.once("end", () => response.end()).resume();
}
