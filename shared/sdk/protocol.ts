// What a sidecar and the sdk-gateway say to each other: JSON text frames on one WebSocket. The sidecar sends one
// numbered `Call` at a time, and sends it again on the next connection until it is answered.
import type { EntityKey } from "../domain/keys.ts";
import type { CallId, SdkCallResult } from "../domain/sdk-call.ts";
import type { GameServerView } from "./view.ts";

export const SIDECAR_PATH = "/v1/sidecar";
/** Room for the largest annotation, even if JSON must escape every byte of it. */
export const MAX_CALL_BYTES = 2 * 1024 * 1024;
export const MAX_VERDICT_LENGTH = 1_024;

/** The query of the upgrade request. */
export type ConnectQuery = {
  server: EntityKey;
  /** Where the sidecar's copy comes from. A gateway that has not read so far turns it away. */
  log?: string;
  position?: string;
};

/** All that a sidecar knows of its server. */
export interface CachedServer {
  log: string;
  position: number;
  gameServer: GameServerView;
  allocations: number;
  live: boolean;
  /** When the game container started. */
  startedMs?: number;
  /** The last call that it holds. */
  lastCall?: CallId;
}

/** A connection begins with `copy` or `gone`. The copy that a call produced comes before that call's answer. */
export type GatewayMessage =
  | { type: "copy"; copy: CachedServer }
  | { type: "gone" }
  /** Sent each second while a call waits for its server's rate of bytes. A sidecar passes over a type that it lacks. */
  | { type: "waiting" }
  | { type: "answer"; number: number; answer: SdkCallResult; slowed?: true };
