// Joins grpc-js to our generated protobuf schemas and to our errors.
import {
  create,
  type DescMessage,
  type DescService,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import type { handleUnaryCall, MethodDefinition, ServerUnaryCall, ServiceDefinition } from "@grpc/grpc-js";
import { Cancellation, type CancelSignal } from "../support/async.ts";
import { toRpcError } from "./errors.ts";

type AnyMessage = MessageInitShape<DescMessage>;

function serializer(schema: DescMessage) {
  return (message: AnyMessage): Buffer => {
    const bytes = toBinary(schema, create(schema, message));
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  };
}

export function deserialize<Schema extends DescMessage>(schema: Schema, bytes: Uint8Array): MessageShape<Schema> {
  return fromBinary(schema, bytes, { readUnknownFields: false });
}

/**
 * For `Server.addService` and `makeGenericClientConstructor`. Methods go by their lowerCamelCase names. A message
 * arrives with all of its fields, and may be sent as a plain object with only the fields that are set.
 *
 * With `rawRequests`, a handler gets the request's bytes, so that it can check their cost before it decodes them.
 */
export function serviceDefinition(service: DescService, { rawRequests = false } = {}): ServiceDefinition {
  const methods = service.methods.map(({ localName, name, methodKind, input, output }) => {
    const definition: MethodDefinition<AnyMessage, AnyMessage> = {
      path: `/${service.typeName}/${name}`,
      requestStream: methodKind === "client_streaming" || methodKind === "bidi_streaming",
      responseStream: methodKind === "server_streaming" || methodKind === "bidi_streaming",
      requestSerialize: serializer(input),
      requestDeserialize: (bytes) => deserialize(input, bytes),
      responseSerialize: serializer(output),
      responseDeserialize: (bytes) => deserialize(output, bytes),
    };
    return [localName, rawRequests ? { ...definition, requestDeserialize: (bytes: Buffer) => bytes } : definition];
  });
  return Object.fromEntries(methods);
}

/** An error in the form that a handler's callback, or a stream's `error` event, takes. */
export function grpcStatus(error: unknown): { code: number; details: string } {
  const { code, message } = toRpcError(error);
  return { code, details: message };
}

/**
 * Makes a handler of an async function. `signal` aborts when the caller cancels, disconnects or passes its deadline.
 */
export function unary<Request, Response>(
  handle: (
    request: Request,
    signal: CancelSignal,
    call: ServerUnaryCall<Request, Response>,
  ) => Response | Promise<Response>,
): handleUnaryCall<Request, Response> {
  return async (call, callback) => {
    const cancellation = new Cancellation();
    const abort = () => cancellation.abort();
    if (call.cancelled) abort();
    call.on("cancelled", abort);
    try {
      callback(null, await handle(call.request, cancellation, call));
    } catch (error) {
      callback(grpcStatus(error));
    } finally {
      call.off("cancelled", abort);
    }
  };
}
