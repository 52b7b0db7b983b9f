// What a sidecar may ask for. Calls are logged as the input of their decisions, so add kinds and optional fields only.

import type { Counter, List } from "../agones/specs.ts";
import type { EntityKey } from "./keys.ts";

/** One GameServer. The UID keeps a token from serving a later server of the same name. */
export interface ServerIdentity {
  key: EntityKey;
  uid: string;
}

export type SdkRequest =
  | { kind: "ready" }
  | { kind: "allocate" }
  /** An int64 in decimal. Zero or less means no end. */
  | { kind: "reserve"; seconds: string }
  | { kind: "shutdown" }
  | { kind: "unhealthy"; message: string }
  /** `key` is the game's, without the prefix. */
  | { kind: "label" | "annotation"; key: string; value: string };

/** Numbers are int64 in decimal, and may be negative. What is absent stays as it is. */
export type CountRequest =
  | { kind: "counter"; name: string; capacity?: string; count?: string; amount?: string }
  | { kind: "list"; name: string; capacity?: string; values?: string[] }
  | { kind: "listAdd" | "listRemove"; name: string; value: string }
  | { kind: "playerConnect" | "playerDisconnect"; value: string }
  | { kind: "playerCapacity"; capacity: string };

const COUNT_KINDS: Readonly<Record<CountRequest["kind"], true>> = {
  counter: true,
  list: true,
  listAdd: true,
  listRemove: true,
  playerConnect: true,
  playerDisconnect: true,
  playerCapacity: true,
};

export const isCountRequest = (request: SdkCall["request"]): request is CountRequest => request.kind in COUNT_KINDS;

export interface SdkCall {
  /** The same for a sidecar and its restarts. */
  session: string;
  /** It grows within a session, not always by one. */
  number: number;
  /** The server's `allocations` as the sidecar knew them when the game called. */
  allocations: number;
  request: SdkRequest | CountRequest;
}

export type CallId = Pick<SdkCall, "session" | "number">;

/** Whether a server whose last change by a sidecar was `lastCall` has had this call. */
export const isApplied = ({ session, number }: CallId, lastCall: CallId | undefined): boolean =>
  lastCall?.session === session && lastCall.number >= number;

export interface SdkCallResult {
  /** Why the request is invalid. Nothing was changed. */
  refusal?: string;
  /** The counter or list as the call left it. */
  counter?: Counter;
  list?: List;
  /** Whether a player came or went. */
  changed?: boolean;
}
