// The allocator's gRPC services: allocation, the look-up of idempotency keys, and health.
import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import { Server, type ServerWritableStream } from "@grpc/grpc-js";
import { AllocationRequestSchema, AllocationService } from "../../../shared/protos/generated/allocation_pb.ts";
import {
  Health,
  HealthCheckRequestSchema,
  HealthCheckResponse_ServingStatus as Status,
} from "../../../shared/protos/generated/health_pb.ts";
import { IdempotencyKeys, LookUpRequestSchema } from "../../../shared/protos/generated/keys_pb.ts";
import { Code, RpcError } from "../../../shared/rpc/errors.ts";
import { deserialize, grpcStatus, serviceDefinition, unary } from "../../../shared/rpc/grpc.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import { sleep } from "../../../shared/support/clock.ts";
import type { Allocator } from "../allocator.ts";
import { MAX_REQUEST_BYTES } from "../call.ts";
import { lookUp } from "../keys.ts";
import { headersOf, noteDroppedHeaders } from "./grpc-headers.ts";
import { IDLE_MS, MAX_SESSION_MEGABYTES } from "./ports.ts";

/**
 * grpc-js refuses a message beyond its own limit as RESOURCE_EXHAUSTED, which a matchmaker would take for no capacity,
 * and no handler or interceptor can change that code. So its limit is far above ours, and only guards our memory.
 */
export const MAX_BUFFERED_BYTES = 8 * MAX_REQUEST_BYTES;

/** The empty name stands for the server as a whole. */
const HEALTH_SERVICE_NAMES: readonly string[] = ["", AllocationService.typeName, Health.typeName];
const WATCH_INTERVAL_MS = 250;
const RAW = { rawRequests: true };

function checkSize(bytes: Buffer): void {
  if (bytes.length > MAX_REQUEST_BYTES) {
    throw new RpcError(Code.InvalidArgument, `the request is larger than ${MAX_REQUEST_BYTES} bytes`);
  }
}

function decode<Schema extends DescMessage>(schema: Schema, bytes: Buffer): MessageShape<Schema> {
  checkSize(bytes);
  try {
    return deserialize(schema, bytes);
  } catch {
    throw new RpcError(Code.InvalidArgument, `the request is not a valid ${schema.name}`);
  }
}

function allocateHandler(allocator: Allocator) {
  return unary(async (bytes: Buffer, signal, call) => {
    // The size comes first, so that a request that will be refused does not take a turn at the intake.
    checkSize(bytes);
    await allocator.intake.admit(bytes, "protobuf");
    const request = decode(AllocationRequestSchema, bytes);
    // grpc-js gives the deadline by the system's clock, and as Infinity if there is none.
    const timeoutMs = Number(call.getDeadline()) - Date.now();
    // grpc-js is about to fail such a call, so a server would be lost. It counts a timeout in 32 bits of milliseconds,
    // and one of over 24 days may come out negative. It sets its timer before any interceptor runs.
    if (timeoutMs <= 0) {
      throw new RpcError(
        Code.DeadlineExceeded,
        "the deadline has passed, or is over 24 days away; no server was taken",
      );
    }
    return allocator.allocateForClient({ request, headers: headersOf(call.metadata), signal, timeoutMs });
  });
}

function healthHandlers({ writer, clock }: ServiceContext, stopping: AbortSignal) {
  function statusOf(service: string): Status {
    if (!HEALTH_SERVICE_NAMES.includes(service)) return Status.SERVICE_UNKNOWN;
    return stopping.aborted || writer.notReadyReason ? Status.NOT_SERVING : Status.SERVING;
  }

  function check(bytes: Buffer) {
    const status = statusOf(decode(HealthCheckRequestSchema, bytes).service);
    if (status === Status.SERVICE_UNKNOWN) throw new RpcError(Code.NotFound, "unknown service");
    return { status };
  }

  /** Sends the status and each change of it. When the allocator stops, it sends the last status and ends. */
  async function watch(call: ServerWritableStream<Buffer, { status: Status }>): Promise<void> {
    try {
      const { service } = decode(HealthCheckRequestSchema, call.request);
      let lastSent: Status | undefined;
      while (!call.cancelled) {
        const status = statusOf(service);
        if (status !== lastSent) call.write({ status });
        lastSent = status;
        if (stopping.aborted) break;
        await sleep(clock, WATCH_INTERVAL_MS);
      }
      call.end();
    } catch (error) {
      call.emit("error", grpcStatus(error));
    }
  }

  return { check: unary(check), watch };
}

/** The server listens nowhere by itself: a port hands it connections. */
export function createGrpcServer(allocator: Allocator, context: ServiceContext, stopping: AbortSignal): Server {
  const server = new Server({
    "grpc.enable_channelz": 0,
    "grpc.max_connection_idle_ms": IDLE_MS,
    "grpc.max_receive_message_length": MAX_BUFFERED_BYTES,
    "grpc-node.max_session_memory": MAX_SESSION_MEGABYTES,
    interceptors: [noteDroppedHeaders()],
  });
  server.addService(serviceDefinition(AllocationService, RAW), { allocate: allocateHandler(allocator) });
  server.addService(serviceDefinition(IdempotencyKeys, RAW), {
    lookUp: unary((bytes: Buffer) => lookUp(context, decode(LookUpRequestSchema, bytes))),
  });
  server.addService(serviceDefinition(Health, RAW), healthHandlers(context, stopping));
  return server;
}
