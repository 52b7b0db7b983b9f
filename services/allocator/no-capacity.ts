import { NO_CAPACITY } from "../../shared/agones/allocation.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import type { Reply } from "./reply.ts";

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

export const noCapacity = (why: string): RpcError => new RpcError(Code.ResourceExhausted, `${NO_CAPACITY}: ${why}`);

export const isNoCapacity = (error: unknown): error is RpcError =>
  error instanceof RpcError && error.code === Code.ResourceExhausted;

/** Agones's `--http-unallocated-status-code`. Any other error is thrown as it is. */
export function unallocatedAs(status: number, error: unknown): Reply {
  if (!isNoCapacity(error)) throw error;
  if (status === 200) return {};
  throw new RpcError(CODE_BY_STATUS[status] ?? Code.ResourceExhausted, error.message);
}
