import type { Request } from "../../shared/domain/sdk-call.ts";
import type { GameServer } from "../../shared/protos/generated/sdk_pb.ts";
import type { Deliver } from "./mirror.ts";

/** The largest gRPC message or REST body. */
export const MAX_REQUEST_BYTES = 2 * 1024 * 1024;

/** What the gRPC and REST front ends serve. */
export interface Sdk {
  read(): Promise<GameServer>;
  /** Returns the function that ends the watch. */
  watch(deliver: Deliver): () => void;
  ping(): void;
  /** `signal` aborts if the caller leaves. */
  change(request: Request, signal?: AbortSignal): Promise<void>;
}
