import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { Server } from "@grpc/grpc-js";
import {
  type AllocationRequest,
  AllocationRequestSchema,
  AllocationResponseSchema,
  AllocationService,
} from "../../shared/protos/generated/allocation_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import { closeGrpc, listenGrpc, serviceDefinition, unary } from "../../shared/rpc/grpc.ts";
import {
  callerSignal,
  closeHttp,
  pathOf,
  readMessage,
  sendError,
  sendMessage,
  unknownPath,
  wrongVerb,
} from "../../shared/rpc/rest.ts";
import { listen } from "../../shared/service/listen.ts";
import type { StartService } from "../../shared/service/service.ts";
import { Allocator } from "./allocator.ts";

/** Room for 256 KiB of annotations even if JSON escapes every byte as six. */
export const MAX_REQUEST_BYTES = 2 * 1024 * 1024;
const STOP_GRACE_MS = 3_000;
/** Longer than clients keep an idle connection. One that we closed as they reused it would fail a POST. */
const KEEP_ALIVE_MS = 120_000;

async function answer(allocator: Allocator, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const signal = callerSignal(response);
  // Any web page can POST to loopback, and the browser then always names the page's origin.
  if (request.headers.origin !== undefined) {
    throw new RpcError(Code.PermissionDenied, "requests from web pages are refused; send no Origin header");
  }
  if (pathOf(request) !== "/gameserverallocation") throw unknownPath();
  if (request.method !== "POST") throw wrongVerb();
  const message = await readMessage(request, AllocationRequestSchema, MAX_REQUEST_BYTES);
  sendMessage(response, AllocationResponseSchema, await allocator.allocate(message, signal));
}

export const start: StartService = async (context) => {
  const { settings } = context;
  const allocator = new Allocator(context);
  const grpc = new Server({ "grpc.max_receive_message_length": MAX_REQUEST_BYTES });
  grpc.addService(serviceDefinition(AllocationService), {
    allocate: unary((request: AllocationRequest, signal) => allocator.allocate(request, signal)),
  });
  const http = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    answer(allocator, request, response).catch((error: unknown) => sendError(response, error));
  });
  const stop = async () => {
    await Promise.all([closeGrpc(grpc, STOP_GRACE_MS), closeHttp(http, STOP_GRACE_MS)]);
    allocator.stop();
  };
  try {
    const host = settings["allocator.host"];
    const allocatorGrpc = await listenGrpc(grpc, host, settings["allocator.grpcPort"], "allocator.grpcPort");
    const allocatorHttp = `http://${await listen(http, host, settings["allocator.httpPort"], "allocator.httpPort")}`;
    return { endpoints: { allocatorHttp, allocatorGrpc }, stop };
  } catch (error) {
    await stop();
    throw error;
  }
};
