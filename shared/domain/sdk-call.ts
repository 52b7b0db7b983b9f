// What a sidecar may ask for. Calls are logged as the input of their decisions, so add kinds and optional fields only.

import { checkAnnotationSize, checkLabelKey, checkLabelValue } from "../agones/metadata.ts";
import { SDK_KEY_PREFIX } from "../agones/names.ts";
import type { Counter, List, StringMap } from "../agones/specs.ts";
import { quote } from "../support/quote.ts";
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

export interface PlayerReport {
  /** Bots are left out. */
  present: number;
  /** Seats that allocations have taken for players who may still join. */
  awaited: number;
  /** 0 if the game gives none. */
  capacity: number;
}

/** The game has just answered its probe. */
export interface ProbeReport {
  kind: "probe";
  /** Absent if the probe cannot count them. */
  players?: PlayerReport;
  /** The match has had no players for long enough to end. */
  empty?: { forMs: number; hadPlayers: boolean };
}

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
  request: SdkRequest | CountRequest | ProbeReport;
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

/** Labels cannot be deleted through the SDK, and every service holds them all. */
export const MAX_LABELS = 1_000;
/** A label's name has 63 characters at most, and the prefix's `sdk-` takes four. */
const LONGEST_KEY = 59;

/** Why a game may not set this label or annotation beside `existing` ones, if it may not. */
export function metadataRefusal(
  { kind, key, value }: Extract<SdkRequest, { key: string }>,
  existing: StringMap,
): string | undefined {
  const storedKey = SDK_KEY_PREFIX + key;
  if (checkLabelKey(key).length > 0 || checkLabelKey(storedKey).length > 0) {
    const rule = `1 to ${LONGEST_KEY} letters, digits, '-', '_' or '.', starting and ending with a letter or digit`;
    return `invalid ${kind}: the key ${quote(key)} must be ${rule}, as it is stored behind ${SDK_KEY_PREFIX}`;
  }
  const [cause] = kind === "label" ? checkLabelValue(value) : checkAnnotationSize({ ...existing, [storedKey]: value });
  if (cause) return `invalid ${kind}: ${cause.message}`;
  if (kind === "label" && !Object.hasOwn(existing, storedKey) && Object.keys(existing).length >= MAX_LABELS) {
    return `invalid label: the server has ${MAX_LABELS} labels, which is the limit`;
  }
  return undefined;
}
