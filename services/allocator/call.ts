// An allocation request in the one form that the allocator takes, whichever protocol brought it.
import { inAnnotations, inHeaders, isOptionAnnotation, readOptions } from "../../shared/agones/allocation-options.ts";
import type { LabelExpression } from "../../shared/agones/selectors.ts";
import type { AllocationRequest } from "../../shared/protos/generated/allocation_pb.ts";
import type { HttpRequest } from "../../shared/rpc/rest.ts";
import type { CancelSignal } from "../../shared/support/async.ts";
import { InvalidRequestError } from "./request.ts";

/** Room for 256 KiB of annotations even if JSON escapes every byte as six. */
export const MAX_REQUEST_BYTES = 2 * 1024 * 1024;

export interface AllocationCall {
  request: AllocationRequest;
  /** HTTP headers or gRPC metadata, by lower-case name. */
  headers: { get(name: string): string | null };
  /** Aborts when the caller cancels, disconnects or passes its deadline. */
  signal: CancelSignal;
  /** How long the caller will wait for the answer, if that is known. */
  timeoutMs?: number;
  /** The resource's `policySelector.matchExpressions`, for which the wire's request has no field. */
  policyExpressions?: LabelExpression[];
  /** The caller reads Kubernetes's objects, so the answer waits until the server's object shows the allocation. */
  waitsForObject?: boolean;
}

export const headersOf = ({ headers }: HttpRequest): AllocationCall["headers"] => ({
  get: (name) => headers[name]?.toString() ?? null,
});

/** Reads the options, and takes those that came in the metadata patch out of it, so that no server gets them. */
export function withOptions({ request, headers, signal, timeoutMs, policyExpressions }: AllocationCall) {
  const field = request.metadata ? "metadata" : "metaPatch";
  const patch = request[field];
  const { options, causes } = readOptions(
    inHeaders(headers),
    inAnnotations(patch?.annotations, `${field}.annotations`),
  );
  if (causes.length > 0) throw new InvalidRequestError(causes);
  if (!patch) return { request, options, signal, timeoutMs, policyExpressions };
  const annotations = Object.fromEntries(Object.entries(patch.annotations).filter(([key]) => !isOptionAnnotation(key)));
  const stripped: AllocationRequest = { ...request, [field]: { ...patch, annotations } };
  return { request: stripped, options, signal, timeoutMs, policyExpressions };
}
