import type { AllocationRequest } from "../../shared/protos/generated/allocation_pb.ts";
import type { HttpRequest } from "../../shared/rpc/rest.ts";

/** Room for 256 KiB of annotations even if JSON escapes every byte as six. */
export const MAX_REQUEST_BYTES = 2 * 1024 * 1024;

/** What every front end makes of a request. */
export interface AllocationCall {
  request: AllocationRequest;
  /** HTTP headers or gRPC metadata, by lower-case name. */
  headers: { get(name: string): string | null };
  /** Aborts when the caller cancels, disconnects or passes its deadline. */
  signal: AbortSignal;
}

export const headersOf = ({ headers }: HttpRequest): AllocationCall["headers"] => ({
  get: (name) => headers[name]?.toString() ?? null,
});
