import type { Counts } from "../../shared/domain/counts.ts";
import type { CountRequest, SdkCallResult, SdkRequest } from "../../shared/domain/sdk-call.ts";
import type { GameServer } from "../../shared/protos/generated/sdk_pb.ts";
import type { CancelSignal } from "../../shared/support/async.ts";
import type { SendToWatcher } from "./server-cache.ts";

/** The largest gRPC message or REST body. */
export const MAX_REQUEST_BYTES = 2 * 1024 * 1024;

/** Which getter the game called. */
export type CountQuery =
  | { call: "getCounter" | "getList" | "getPlayerCapacity" | "getPlayerCount" | "getConnectedPlayers" }
  | { call: "isPlayerConnected"; playerID: string };

/** What the gRPC and REST front ends serve. */
export interface Sdk {
  read(): Promise<GameServer>;
  /** Returns the function that ends the watch. */
  watch(send: SendToWatcher): () => void;
  ping(): void;
  /** `signal` aborts if the caller leaves. */
  change(request: SdkRequest, signal?: CancelSignal): Promise<void>;
  /** All the counters, lists and players, with the changes that have returned to the game. */
  readCounts(query: CountQuery): Promise<Counts>;
  /** A refusal is returned in the result, and not thrown. */
  changeCounts(request: CountRequest, signal?: CancelSignal): Promise<SdkCallResult>;
}
