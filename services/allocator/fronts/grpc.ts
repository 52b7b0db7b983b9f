// Served by Connect, since grpc-js cannot share a listener with REST. A plain Allocate takes a shorter way.
import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http2";
import { ConnectError } from "@connectrpc/connect";
import type { Compression } from "@connectrpc/connect/protocol";
import { compressionBrotli, compressionGzip, connectNodeAdapter } from "@connectrpc/connect-node";
import {
  AllocationRequestSchema,
  AllocationResponseSchema,
  AllocationService,
} from "../../../shared/protos/generated/allocation_pb.ts";
import { Health, HealthCheckResponse_ServingStatus as Status } from "../../../shared/protos/generated/health_pb.ts";
import { IdempotencyKeys } from "../../../shared/protos/generated/keys_pb.ts";
import { Code, toRpcError } from "../../../shared/rpc/errors.ts";
import type { HttpRequest } from "../../../shared/rpc/rest.ts";
import { serveUnary, type UnaryMethod } from "../../../shared/rpc/unary.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { sleep } from "../../../shared/support/clock.ts";
import type { Allocator } from "../allocator.ts";
import { headersOf, MAX_REQUEST_BYTES } from "../call.ts";
import { lookUp } from "../keys.ts";
import type { Handler, Shortcut } from "./ports.ts";

const SERVICES: readonly string[] = ["", AllocationService.typeName, Health.typeName];
const WATCH_INTERVAL_MS = 250;

export const isGrpc = ({ httpVersionMajor, headers }: HttpRequest): boolean =>
  httpVersionMajor === 2 && headers["content-type"]?.includes("application/grpc") === true;

const ALLOCATE_PATH = `/${AllocationService.typeName}/${AllocationService.method.allocate.name}`;

const isPlainAllocate = (headers: IncomingHttpHeaders): boolean =>
  headers[":method"] === "POST" &&
  headers[":path"] === ALLOCATE_PATH &&
  (headers["content-type"] === "application/grpc" || headers["content-type"] === "application/grpc+proto") &&
  (headers["grpc-encoding"] ?? "identity") === "identity";

function refuse(error: unknown): never {
  const { message, code } = toRpcError(error);
  throw new ConnectError(message, code);
}

function mended(trailers: OutgoingHttpHeaders): OutgoingHttpHeaders {
  if (!trailers["grpc-message"]) return trailers;
  const message = decodeURIComponent(String(trailers["grpc-message"]));
  // Connect refuses a large message as RESOURCE_EXHAUSTED, which a matchmaker would take for no capacity.
  if (/^message (size \d+ )?is larger than|^message size is larger than/.test(message)) {
    const limit = `the request is larger than ${MAX_REQUEST_BYTES} bytes`;
    return { ...trailers, "grpc-status": String(Code.InvalidArgument), "grpc-message": encodeURI(limit) };
  }
  // Connect escapes `:`, `/` and the like, and grpc-js would show those escapes to its users.
  return { ...trailers, "grpc-message": encodeURI(message) };
}

const withMendedTrailers =
  (handle: Handler): Handler =>
  (request, response) => {
    const addTrailers = response.addTrailers.bind(response);
    response.addTrailers = (trailers: OutgoingHttpHeaders) => {
      addTrailers(mended(trailers));
    };
    handle(request, response);
  };

/** Only here does Connect show a message before it decodes it. */
const throughIntake = (compression: Compression, { intake }: Allocator): Compression => ({
  ...compression,
  async decompress(bytes, readMaxBytes) {
    const message = await compression.decompress(bytes, readMaxBytes);
    await intake.admit(message, "protobuf").catch(refuse);
    return message;
  },
});

export function grpcHandler(allocator: Allocator, context: ServiceContext, stopping: AbortSignal): Handler {
  const { writer, clock } = context;
  function statusOf(service: string): Status {
    if (!SERVICES.includes(service)) return Status.SERVICE_UNKNOWN;
    return stopping.aborted || writer.notReadyReason ? Status.NOT_SERVING : Status.SERVING;
  }
  const adapter = connectNodeAdapter({
    grpcWeb: false,
    connect: false,
    readMaxBytes: MAX_REQUEST_BYTES,
    // Compressing a reply of ordinary size costs more than it saves.
    compressMinBytes: 64 * 1024,
    acceptCompression: [compressionGzip, compressionBrotli].map((each) => throughIntake(each, allocator)),
    binaryOptions: { readUnknownFields: false },
    routes(router) {
      router.service(AllocationService, {
        allocate: (request, { requestHeader, signal, timeoutMs }) =>
          allocator
            .allocateForClient({ request, headers: requestHeader, signal, timeoutMs: timeoutMs() })
            .catch(refuse),
      });
      router.service(IdempotencyKeys, { lookUp: (request) => lookUp(context, request).catch(refuse) });
      router.service(Health, {
        check({ service }) {
          const status = statusOf(service);
          if (status === Status.SERVICE_UNKNOWN) throw new ConnectError("unknown service", Code.NotFound);
          return { status };
        },
        async *watch({ service }, { signal }) {
          for (let sent: Status | undefined; !signal.aborted; await sleep(clock, WATCH_INTERVAL_MS, signal)) {
            const status = statusOf(service);
            const isLast = stopping.aborted;
            if (status !== sent) yield { status };
            if (isLast) return;
            sent = status;
          }
        },
      });
    },
  });
  return withMendedTrailers(adapter);
}

export function allocateShortcut(allocator: Allocator): Shortcut {
  const allocate: UnaryMethod<typeof AllocationRequestSchema, typeof AllocationResponseSchema> = {
    input: AllocationRequestSchema,
    output: AllocationResponseSchema,
    maxRequestBytes: MAX_REQUEST_BYTES,
    admit: (bytes) => allocator.intake.admit(bytes, "protobuf"),
    answer: (request, headers, signal, timeoutMs) =>
      allocator.allocateForClient({ request, headers: headersOf({ headers }), signal, timeoutMs }),
  };
  return (stream, headers) => {
    if (!isPlainAllocate(headers)) return false;
    serveUnary(allocate, stream, headers);
    return true;
  };
}
