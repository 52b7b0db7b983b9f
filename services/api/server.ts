import { type FastifyInstance, type FastifyReply, fastify } from "fastify";
import type { Logger } from "pino";
import { withoutOutputInJson } from "../../shared/domain/game-output.ts";
import type { Clock } from "../../shared/support/clock.ts";
import { MAX_DOCUMENT_BYTES } from "../../shared/support/documents.ts";
import { stringifyJson } from "../../shared/support/json.ts";
import { guard, type Tokens } from "./access.ts";
import { isStillSending, refuseAndDrain } from "./drain.ts";
import { failureOf, Refusal } from "./errors.ts";

/** For the whole request to arrive. An answer may take as long as it needs. */
const REQUEST_WITHIN_MS = 30_000;
const MAX_NAME_LENGTH = 1024;

/** A server without routes, which refuses every caller that lacks the token that a route needs. */
export function createServer(tokens: Tokens, logger: Logger, clock: Clock): FastifyInstance {
  const fail = (error: unknown, reply: FastifyReply) => {
    const tooLarge = (error as { code?: string }).code === "FST_ERR_CTP_BODY_TOO_LARGE";
    const limit = `a request may have ${MAX_DOCUMENT_BYTES} bytes at most`;
    const failure = failureOf(tooLarge ? new Refusal("TooLarge", limit) : error);
    if (failure.reason === "Internal") logger.error({ err: error }, "a request failed");
    if (failure.retryable) reply.header("retry-after", "1");
    if (isStillSending(reply.request.raw)) refuseAndDrain(reply, failure, clock);
    else reply.code(failure.code).send(failure);
  };
  const server = fastify({
    bodyLimit: MAX_DOCUMENT_BYTES,
    requestTimeout: REQUEST_WITHIN_MS,
    routerOptions: { maxParamLength: MAX_NAME_LENGTH },
    frameworkErrors: (error, _request, reply) => fail(error, reply),
  });

  server.decorateRequest("tokenKind", "read");
  // This hook runs before any body is read.
  server.addHook("onRequest", guard(tokens));

  // Bodies stay bytes, whatever their declared type: a manifest may be UTF-16, and JSON may hold an int64.
  server.removeAllContentTypeParsers();
  server.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
  server.setReplySerializer((payload) => stringifyJson(payload));
  // Streams go round this hook, and see to it themselves.
  server.addHook("onSend", async ({ tokenKind }, _reply, payload) =>
    tokenKind === "read" && typeof payload === "string" ? withoutOutputInJson(payload) : payload,
  );
  server.setErrorHandler((error, _request, reply) => fail(error, reply));
  server.setNotFoundHandler(({ method, url }) => {
    throw new Refusal("NotFound", `the api has no ${method} ${url.split("?")[0]}`);
  });
  return server;
}
