// The REST API: on a port, and as the api passes it on over NATS.
import { AllocationRequestSchema, AllocationResponseSchema } from "../../../shared/protos/generated/allocation_pb.ts";
import { Code, RpcError, toRpcError } from "../../../shared/rpc/errors.ts";
import { messageToJson } from "../../../shared/rpc/json.ts";
import { serveRelay } from "../../../shared/rpc/relay.ts";
import {
  callerSignal,
  errorBody,
  type HttpRequest,
  type HttpResponse,
  messageIn,
  readBytes,
  routeOf,
  sendError,
  sendMessage,
  tooLarge,
  unknownPath,
  wholeMessageIn,
  wrongVerb,
} from "../../../shared/rpc/rest.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import type { Allocator } from "../allocator.ts";
import { headersOf, MAX_REQUEST_BYTES } from "../call.ts";
import type { Handler } from "./ports.ts";

async function answer(allocator: Allocator, http: HttpRequest, response: HttpResponse): Promise<void> {
  const signal = callerSignal(response);
  // Any web page can POST to loopback, and the browser then always names the page's origin.
  if (http.headers.origin !== undefined) {
    throw new RpcError(Code.PermissionDenied, "requests from web pages are refused; send no Origin header");
  }
  if (routeOf(http) !== "/gameserverallocation") throw unknownPath();
  if (http.method !== "POST") throw wrongVerb();
  const body = await readBytes(http, MAX_REQUEST_BYTES);
  await allocator.intake.admit(body, "json");
  const request = messageIn(body, AllocationRequestSchema);
  const reply = await allocator.allocateForClient({ request, headers: headersOf(http), signal });
  sendMessage(response, AllocationResponseSchema, reply);
}

export const restHandler =
  (allocator: Allocator): Handler =>
  (request, response) => {
    answer(allocator, request, response).catch((error: unknown) => sendError(response, error));
  };

const relayed = (status: number, json: unknown) => ({ status, body: Buffer.from(JSON.stringify(json)) });

/** Returns the function that stops it. */
export const serveRelayedRequests = (allocator: Allocator, { nats, logger }: ServiceContext): (() => Promise<void>) =>
  serveRelay(
    nats,
    async (body, headers, signal) => {
      try {
        if (body.length > MAX_REQUEST_BYTES) throw tooLarge(MAX_REQUEST_BYTES);
        await allocator.intake.admit(body, "json");
        // A selector whose key is misspelt would otherwise match more than was meant.
        const request = wholeMessageIn(body, AllocationRequestSchema);
        const reply = await allocator.allocate({ request, headers, signal });
        return relayed(200, messageToJson(AllocationResponseSchema, reply));
      } catch (error) {
        return relayed(toRpcError(error).httpStatus, errorBody(error));
      }
    },
    (error) => logger.warn({ err: error }, "an allocation from the api went unanswered"),
  );
