// What a sidecar and the sdk-gateway say to each other: JSON text frames on one WebSocket. The sidecar sends one
// numbered `SdkCall` at a time, and sends it again on the next connection until it is answered.
import type { EntityKey } from "../domain/keys.ts";
import type { Probe } from "../domain/probe.ts";
import type { CallId, SdkCallResult } from "../domain/sdk-call.ts";
import type { GameServerView } from "./view.ts";

export const SIDECAR_PATH = "/v1/sidecar";
/** Room for the largest annotation, even if JSON must escape every byte of it. */
export const MAX_CALL_BYTES = 2 * 1024 * 1024;
export const MAX_VERDICT_LENGTH = 1_024;

/** The query of the upgrade request. */
export type ConnectQuery = {
  server: EntityKey;
  /** The log and position of the sidecar's cached server. A gateway that has not read that far refuses to connect. */
  log?: string;
  position?: string;
};

/** All that a sidecar knows of its server. */
export interface CachedServer {
  log: string;
  position: number;
  gameServer: GameServerView;
  /** How many times it has been allocated. */
  allocations: number;
  live: boolean;
  /** When the game container started. */
  startedMs?: number;
  /** Present if the sidecar is to speak for the game. */
  probe?: Probe;
  /** The last of this sidecar's calls that has been applied to it. */
  lastCall?: CallId;
}

/**
 * A connection begins with `copy` or `gone`. The `copy` that shows a call's effect comes before that call's `answer`.
 */
export type GatewayMessage =
  | { type: "copy"; copy: CachedServer }
  | { type: "gone" }
  /** Sent each second while the rate limit holds a call back. A sidecar ignores a type that it does not know. */
  | { type: "waiting" }
  | { type: "answer"; number: number; answer: SdkCallResult; slowed?: true };
