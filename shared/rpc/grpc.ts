import {
  create,
  type DescMessage,
  type DescService,
  fromBinary,
  type MessageInitShape,
  toBinary,
} from "@bufbuild/protobuf";
import type { handleUnaryCall, MethodDefinition, ServiceDefinition } from "@grpc/grpc-js";
import { toRpcError } from "./errors.ts";

function serializer(schema: DescMessage) {
  return (message: MessageInitShape<DescMessage>): Buffer => {
    const bytes = toBinary(schema, create(schema, message));
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  };
}

/**
 * For `Server.addService` and `makeGenericClientConstructor`. Methods go by their lowerCamelCase names. Messages
 * arrive whole, and may be sent as plain objects with only the fields that are set.
 */
export function serviceDefinition(service: DescService): ServiceDefinition {
  const methods = service.methods.map(({ localName, name, methodKind, input, output }) => {
    const definition: MethodDefinition<MessageInitShape<DescMessage>, MessageInitShape<DescMessage>> = {
      path: `/${service.typeName}/${name}`,
      requestStream: methodKind === "client_streaming" || methodKind === "bidi_streaming",
      responseStream: methodKind === "server_streaming" || methodKind === "bidi_streaming",
      requestSerialize: serializer(input),
      requestDeserialize: (bytes) => fromBinary(input, bytes, { readUnknownFields: false }),
      responseSerialize: serializer(output),
      responseDeserialize: (bytes) => fromBinary(output, bytes, { readUnknownFields: false }),
    };
    return [localName, definition];
  });
  return Object.fromEntries(methods);
}

/** What a handler's callback, or a stream's `error` event, takes. */
export function grpcStatus(error: unknown): { code: number; details: string } {
  const { code, message } = toRpcError(error);
  return { code, details: message };
}

/** `signal` aborts when the caller cancels, disconnects or passes its deadline. */
export function unary<Request, Response>(
  handle: (request: Request, signal: AbortSignal) => Response | Promise<Response>,
): handleUnaryCall<Request, Response> {
  return async (call, callback) => {
    const caller = new AbortController();
    const abort = () => caller.abort();
    if (call.cancelled) abort();
    call.once("cancelled", abort);
    try {
      callback(null, await handle(call.request, caller.signal));
    } catch (error) {
      callback(grpcStatus(error));
    } finally {
      call.off("cancelled", abort);
    }
  };
}
