import type { Request } from "../../shared/domain/sdk-call.ts";
import type { Mirror } from "./mirror.ts";

/** The largest gRPC message or REST body. */
export const MAX_REQUEST_BYTES = 2 * 1024 * 1024;

/** What the gRPC and REST front ends serve. */
export interface Sdk {
  readonly mirror: Pick<Mirror, "read" | "watch">;
  ping(): void;
  /** `signal` aborts if the caller leaves. */
  change(request: Request, signal?: AbortSignal): Promise<void>;
}
