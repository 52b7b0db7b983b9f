import { NO_CAPACITY } from "../../shared/agones/allocation.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import type { Reply } from "./reply.ts";

/** The gRPC code that Agones sends for each HTTP status that may be chosen to mean "no capacity". */
const CODE_BY_STATUS: Readonly<Record<number, number>> = {
  400: Code.InvalidArgument,
  401: Code.Unauthenticated,
  403: Code.PermissionDenied,
  404: Code.NotFound,
  409: Code.AlreadyExists,
  422: Code.InvalidArgument,
  499: Code.Cancelled,
  500: Code.Internal,
  501: Code.Unimplemented,
  503: Code.Unavailable,
  504: Code.DeadlineExceeded,
};

export const noCapacityError = (reason: string): RpcError =>
  new RpcError(Code.ResourceExhausted, `${NO_CAPACITY}: ${reason}`);

export const isNoCapacity = (error: unknown): error is RpcError =>
  error instanceof RpcError && error.code === Code.ResourceExhausted;

/** Applies Agones's `--http-unallocated-status-code` to a "no capacity" error. Any other error is thrown as it is. */
export function withUnallocatedStatus(status: number, error: unknown): Reply {
  if (!isNoCapacity(error)) throw error;
  if (status === 200) return {};
  throw new RpcError(CODE_BY_STATUS[status] ?? Code.ResourceExhausted, error.message);
}
