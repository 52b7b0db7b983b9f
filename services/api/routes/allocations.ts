import type { FastifyInstance } from "fastify";
import { OutcomeUnknownError, UnavailableError } from "../../../shared/log/errors.ts";
import { messageOf } from "../../../shared/support/errors.ts";
import { Refusal } from "../errors.ts";
import { bytesOf } from "../input.ts";

/** Above the time that the allocator gives a commit. */
const ANSWER_WITHIN_MS = 20_000;

/** Passes a request to the allocator and its answer back, for callers that reach only the api. */
export function allocationRoutes(server: FastifyInstance, allocatorUrl: string): void {
  server.post("/v1/gameserverallocation", async (request, reply) => {
    if (!allocatorUrl) throw new Refusal("NotConfigured", "this api knows no allocator; set api.allocatorUrl");
    const call = new AbortController();
    const timer = setTimeout(() => call.abort(new Error("it took too long")), ANSWER_WITHIN_MS);
    // The allocator takes no server for a caller that has left.
    reply.raw.once("close", () => call.abort());
    try {
      const response = await fetch(`${allocatorUrl.replace(/\/+$/, "")}/gameserverallocation`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: bytesOf(request),
        signal: call.signal,
        redirect: "manual",
      });
      const body = Buffer.from(await response.arrayBuffer());
      return reply.code(response.status).type("application/json").send(body);
    } catch (error) {
      const cause = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
      if (cause.code === "ECONNREFUSED" || cause.syscall === "connect" || cause.syscall === "getaddrinfo") {
        throw new UnavailableError(`the api cannot reach the allocator: ${messageOf(cause) || cause.code}`);
      }
      throw new OutcomeUnknownError(`the allocator did not answer (${messageOf(cause)}); a server may have been taken`);
    } finally {
      clearTimeout(timer);
    }
  });
}
