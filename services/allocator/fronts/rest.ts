// The allocator's REST API, which is served on a port and also to the api over NATS.
import { AllocationRequestSchema, AllocationResponseSchema } from "../../../shared/protos/generated/allocation_pb.ts";
import { Code, RpcError, toRpcError } from "../../../shared/rpc/errors.ts";
import { messageToJson } from "../../../shared/rpc/json.ts";
import { serveRelay } from "../../../shared/rpc/relay.ts";
import {
  callerSignal,
  errorBody,
  type HttpRequest,
  type HttpResponse,
  parseMessage,
  parseMessageStrictly,
  readBytes,
  routeOf,
  sendError,
  sendMessage,
  tooLarge,
  unknownPath,
  wrongVerb,
} from "../../../shared/rpc/rest.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import type { Allocator } from "../allocator.ts";
import { headersOf, MAX_REQUEST_BYTES } from "../call.ts";
import type { Handler } from "./ports.ts";

async function serveRequest(allocator: Allocator, http: HttpRequest, response: HttpResponse): Promise<void> {
  const signal = callerSignal(response);
  // Any web page can POST to loopback, and the browser then always names the page's origin.
  if (http.headers.origin !== undefined) {
    throw new RpcError(Code.PermissionDenied, "requests from web pages are refused; send no Origin header");
  }
  if (routeOf(http) !== "/gameserverallocation") throw unknownPath();
  if (http.method !== "POST") throw wrongVerb();
  const body = await readBytes(http, MAX_REQUEST_BYTES);
  await allocator.intake.admit(body, "json");
  const request = parseMessage(body, AllocationRequestSchema);
  const reply = await allocator.allocateForClient({ request, headers: headersOf(http), signal });
  sendMessage(response, AllocationResponseSchema, reply);
}

export const restHandler =
  (allocator: Allocator): Handler =>
  (request, response) => {
    serveRequest(allocator, request, response).catch((error: unknown) => sendError(response, error));
  };

const jsonResponse = (status: number, json: unknown) => ({ status, body: Buffer.from(JSON.stringify(json)) });

/** Answers the requests that the api relays. Returns the function that stops it. */
export const serveRelayedRequests = (allocator: Allocator, { nats, logger }: ServiceContext): (() => Promise<void>) =>
  serveRelay(
    nats,
    async (body, headers, signal) => {
      try {
        if (body.length > MAX_REQUEST_BYTES) throw tooLarge(MAX_REQUEST_BYTES);
        await allocator.intake.admit(body, "json");
        // A selector whose key is misspelt would otherwise match more than was meant.
        const request = parseMessageStrictly(body, AllocationRequestSchema);
        const reply = await allocator.allocate({ request, headers, signal });
        return jsonResponse(200, messageToJson(AllocationResponseSchema, reply));
      } catch (error) {
        return jsonResponse(toRpcError(error).httpStatus, errorBody(error));
      }
    },
    (error) => logger.warn({ err: error }, "an allocation from the api went unanswered"),
  );
