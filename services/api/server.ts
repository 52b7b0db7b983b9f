// The HTTP server without its routes: authentication, body parsing, and how errors are sent.
import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { type FastifyInstance, type FastifyReply, fastify } from "fastify";
import type { Logger } from "pino";
import { withoutOutputInJson } from "../../shared/domain/game-output.ts";
import type { Clock } from "../../shared/support/clock.ts";
import { MAX_DOCUMENT_BYTES } from "../../shared/support/documents.ts";
import { stringifyJson } from "../../shared/support/json.ts";
import { requireToken, type Tokens } from "./access.ts";
import { type Failure, failureOf, Refusal } from "./errors.ts";

/** The time for a whole request to arrive. The response may take as long as it needs. */
const REQUEST_WITHIN_MS = 30_000;
const MAX_NAME_LENGTH = 1024;
export const MAX_DRAINED_BYTES = 64 * 1024 * 1024;
export const DRAIN_WITHIN_MS = 30_000;

function isStillSending({ complete, destroyed, headers }: IncomingMessage): boolean {
  const hasBody = headers["transfer-encoding"] !== undefined || Number(headers["content-length"]) > 0;
  return hasBody && !complete && !destroyed;
}

/**
 * Sends the failure at once, and discards the rest of the request's body before closing. Many clients read nothing
 * until they have sent everything. Closing on such a client would show it a broken pipe instead of the response.
 */
function refuseAndDrain(reply: FastifyReply, failure: Failure, clock: Clock): void {
  const response = reply.hijack().raw;
  const request = response.req;
  const body = stringifyJson(failure);
  response.writeHead(failure.code, {
    ...(reply.getHeaders() as OutgoingHttpHeaders),
    "content-type": "application/json; charset=utf-8",
    "content-length": Buffer.byteLength(body),
    connection: "close",
  });
  response.write(body);

  const cancelTimeout = clock.after(DRAIN_WITHIN_MS, () => response.destroy());
  response.once("close", cancelTimeout);
  let drainedBytes = 0;
  request.on("data", (chunk: Buffer) => {
    drainedBytes += chunk.length;
    if (drainedBytes > MAX_DRAINED_BYTES) response.destroy();
  });
  request.once("end", () => response.end());
  request.resume();
}

export function createServer(tokens: Tokens, logger: Logger, clock: Clock): FastifyInstance {
  function sendError(error: unknown, reply: FastifyReply): void {
    const failure = failureOf(error);
    if (failure.reason === "Internal") logger.error({ err: error }, "a request failed");
    if (failure.retryable) reply.header("retry-after", "1");
    if (isStillSending(reply.request.raw)) refuseAndDrain(reply, failure, clock);
    else reply.code(failure.code).send(failure);
  }

  const server = fastify({
    bodyLimit: MAX_DOCUMENT_BYTES,
    requestTimeout: REQUEST_WITHIN_MS,
    routerOptions: { maxParamLength: MAX_NAME_LENGTH },
    frameworkErrors: (error, _request, reply) => sendError(error, reply),
  });

  server.decorateRequest("tokenKind", "read");
  server.decorateRequest("matchmaker");
  // This hook runs before any body is read.
  server.addHook("onRequest", requireToken(tokens));

  // Bodies stay bytes, whatever their declared type: a manifest may be UTF-16, and JSON may hold an int64.
  server.removeAllContentTypeParsers();
  server.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
  server.setReplySerializer((payload) => stringifyJson(payload));
  // The read-only token must not see what games printed. Streams bypass this hook, so they remove it themselves.
  server.addHook("onSend", async ({ tokenKind }, _reply, payload) =>
    tokenKind === "read" && typeof payload === "string" ? withoutOutputInJson(payload) : payload,
  );

  server.setErrorHandler((error, _request, reply) => {
    if ((error as { code?: string }).code === "FST_ERR_CTP_BODY_TOO_LARGE") {
      sendError(new Refusal("TooLarge", `a request may have ${MAX_DOCUMENT_BYTES} bytes at most`), reply);
    } else {
      sendError(error, reply);
    }
  });
  server.setNotFoundHandler(({ method, url }) => {
    throw new Refusal("NotFound", `the api has no ${method} ${url.split("?")[0]}`);
  });
  return server;
}
