// The client's options and results. They are written out, so that a user's compiler needs no other package.
import type { MatchyardError } from "./errors.ts";

export interface ClientOptions {
  /** The api's address, such as `http://127.0.0.1:8470`. */
  url: string;
  token: string;
  /** A connection that is silent for this long, beyond any wait for capacity, counts as dead. The default is 20. */
  silenceSeconds?: number;
  /** Is told of each failure that the client is about to retry. */
  onRetry?: (error: MatchyardError) => void;
}

export interface CallOptions {
  signal?: AbortSignal;
  /** Bounds the call with all its retries. The default is 60, plus any `waitSeconds`. */
  timeoutSeconds?: number;
}

export interface AllocateOptions extends CallOptions {
  /** The idempotency key, such as your id for the match. The default is a random one. */
  key?: string;
  /** How long to wait for a matching server, up to 240. The default is 0. */
  waitSeconds?: number;
  /** Passes over a server on which a counter or list action does not fit. */
  allOrNothing?: boolean;
  /** The game must confirm the allocation within this time, or it is shut down. */
  claimSeconds?: number;
  /** The labels and annotations to return: all, none, or those with these key prefixes. */
  returnMetadata?: "all" | "none" | string[];
}

/** A number must be a safe integer. Give a larger value as a bigint. */
export type Int64 = number | bigint;

export interface ServerSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: "In" | "NotIn" | "Exists" | "DoesNotExist"; values?: string[] }[];
  gameServerState?: "READY" | "ALLOCATED";
  counters?: Record<string, { minCount?: Int64; maxCount?: Int64; minAvailable?: Int64; maxAvailable?: Int64 }>;
  lists?: Record<string, { containsValue?: string; minAvailable?: Int64; maxAvailable?: Int64 }>;
}

/** Agones's allocation request, without its deprecated fields. */
export interface AllocationRequest {
  namespace: string;
  /** They are tried in order. Without any, every Ready server matches. */
  gameServerSelectors?: ServerSelector[];
  scheduling?: "Packed" | "Distributed";
  priorities?: { type: "Counter" | "List"; key: string; order?: "Ascending" | "Descending" }[];
  counters?: Record<string, { action?: "Increment" | "Decrement"; amount?: Int64; capacity?: Int64 }>;
  lists?: Record<string, { addValues?: string[]; deleteValues?: string[]; capacity?: Int64 }>;
  /** Is set on the server in the same step. */
  metadata?: { labels?: Record<string, string>; annotations?: Record<string, string> };
  multiClusterSetting?: { enabled: boolean; policySelector?: { matchLabels?: Record<string, string> } };
}

export interface Allocation {
  /** The idempotency key that was sent. */
  key: string;
  gameServerName: string;
  address: string;
  ports: { name: string; port: number }[];
  addresses: { type: string; address: string }[];
  nodeName: string;
  /** `local`, or the endpoint of the cluster that answered. */
  source: string;
  metadata: { labels: Record<string, string>; annotations: Record<string, string> };
  counters: Record<string, { count: bigint; capacity: bigint }>;
  lists: Record<string, { values: string[]; capacity: bigint }>;
}

interface EventFields {
  position: number;
  index: number;
  /** In ISO 8601. */
  time: string;
  /** Such as `gs/default/arena-x7k2p`. */
  entity: string;
  /** The service that logged it. */
  by: string;
}

/** Any event. Its int64 fields are strings. */
export interface FeedEvent extends EventFields {
  type: string;
  [field: string]: unknown;
}

export interface MatchEndedEvent extends EventFields {
  type: "MatchEnded";
  outcome: "Finished" | "CutShort";
  reason: string;
  causedByBuild?: true;
  uid: string;
  startedMs: number;
  lengthMs: number;
  nodeName?: string;
  fleet?: string;
  revision?: number;
  /** The server's labels at that moment, including those that the allocation gave. */
  labels: Record<string, string>;
}

export interface FeedItem<Event = FeedEvent> {
  event: Event;
  /** Give this as `after` to go on with the next event. */
  cursor: string;
}

export interface FollowOptions {
  /** An item's cursor, one from `Client.cursor`, or `oldest`. */
  after: string;
  type?: string | string[];
  namespace?: string;
  fleet?: string;
  node?: string;
  entity?: string;
  signal?: AbortSignal;
  /** Is given a newer cursor when the filters have dropped events. Store it, or yours may grow too old. */
  onProgress?: (cursor: string) => unknown;
}

export interface MatchQuery {
  /** The default is every namespace that the token may see. */
  namespace?: string;
  /** As kubectl takes it, such as `match=42`. */
  labelSelector?: string;
  server?: string;
  fleet?: string;
  node?: string;
  outcome?: Match["outcome"];
  /** Leaves out the matches that ended before this time. Text may also be such as `2h`. */
  since?: Date | string;
  /** Leaves out the matches that started after this time. */
  until?: Date | string;
  /** The most matches in one page, up to 1,000. The default is 100. */
  pageSize?: number;
  /** From the previous page of the same query. */
  continue?: string;
}

export interface Match {
  namespace: string;
  server: string;
  uid: string;
  outcome: "Running" | "Finished" | "CutShort";
  reason?: string;
  causedByBuild?: true;
  fleet?: string;
  revision?: number;
  node?: string;
  /** In ISO 8601, as is `ended`. */
  started: string;
  ended?: string;
  lengthSeconds: number;
  labels: Record<string, string>;
}

export interface MatchPage {
  items: Match[];
  /** Present if there may be more, even after a page that is not full. */
  continue?: string;
}
