// Allocation clients. Both take a request as protobuf JSON, in namespace `default` unless it names another, and
// resolve with `{ code: 0, reply }` or `{ code, message }`. The reply is protobuf JSON too.
import { fromJson } from "@bufbuild/protobuf";
import { credentials, Metadata, makeGenericClientConstructor } from "@grpc/grpc-js";
import { onTestFinished } from "vitest";
import {
  AllocationRequestSchema,
  AllocationResponseSchema,
  AllocationService,
} from "../../shared/protos/generated/allocation_pb.ts";
import { serviceDefinition } from "../../shared/rpc/grpc.ts";
import { messageToJson } from "../../shared/rpc/json.ts";

export const NO_CAPACITY = 8;

export const fromFleet = (name) => ({ gameServerSelectors: [{ matchLabels: { "agones.dev/fleet": name } }] });

/** Its answers also carry the HTTP `status`. */
export function restAllocator({ allocatorHttp }) {
  return async (request = {}, { signal, headers } = {}) => {
    const body = JSON.stringify({ namespace: "default", ...request });
    const response = await fetch(`${allocatorHttp}/gameserverallocation`, { method: "POST", body, signal, headers });
    const json = await response.json();
    const { status } = response;
    return response.ok ? { code: 0, status, reply: json } : { code: json.code, status, message: json.message };
  };
}

/** Its connection closes with the test. */
export function grpcAllocator({ allocatorGrpc }, security = credentials.createInsecure(), options = {}) {
  const Client = makeGenericClientConstructor(serviceDefinition(AllocationService), "AllocationService");
  const client = new Client(allocatorGrpc, security, { "grpc.enable_http_proxy": 0, ...options });
  onTestFinished(() => client.close());
  return (request = {}, { signal, headers = {}, deadline } = {}) =>
    new Promise((resolve) => {
      const message = fromJson(AllocationRequestSchema, { namespace: "default", ...request });
      const metadata = new Metadata();
      for (const [name, value] of Object.entries(headers)) metadata.set(name, value);
      const call = client.allocate(message, metadata, { deadline }, (error, reply) => {
        if (error) resolve({ code: error.code, message: error.details });
        else resolve({ code: 0, reply: messageToJson(AllocationResponseSchema, reply) });
      });
      signal?.addEventListener("abort", () => call.cancel());
    });
}
