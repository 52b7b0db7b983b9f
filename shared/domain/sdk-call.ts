// What a sidecar asks for. Calls are logged as the input of their decisions: add kinds and optional fields only.
import type { EntityKey } from "./keys.ts";

/** One GameServer. The UID keeps a token from serving a later server of the same name. */
export interface ServerIdentity {
  key: EntityKey;
  uid: string;
}

export type Request =
  | { kind: "ready" }
  | { kind: "allocate" }
  /** An int64 in decimal. Zero or less means no end. */
  | { kind: "reserve"; seconds: string }
  | { kind: "shutdown" }
  | { kind: "unhealthy"; message: string }
  /** `key` is the game's, without the prefix. */
  | { kind: "label" | "annotation"; key: string; value: string };

export interface Call {
  /** The same for a sidecar and its restarts. */
  session: string;
  /** Grows within a session, not always by one. */
  number: number;
  /** The server's `allocations` as the sidecar knew them when the game called. */
  allocations: number;
  request: Request;
}

export interface Answer {
  /** Why the request is invalid. Nothing was changed. */
  refusal?: string;
}
