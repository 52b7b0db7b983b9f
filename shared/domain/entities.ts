// The values that the fold builds. Each is immutable plain JSON, and times are milliseconds since the epoch.

import { z } from "zod";
import type { AutoscalerSpec, AutoscalerStatus } from "../agones/autoscaler-spec.ts";
import {
  type AllocationPolicySpec,
  type Counter,
  counterSchema,
  type FleetSpec,
  type GameServerSetSpec,
  type GameServerSpec,
  type GameServerTemplate,
  type List,
  type Metadata,
  type Players,
  type Port,
  type StringMap,
} from "../agones/specs.ts";
import { type Int64, int64Schema } from "../support/int64.ts";
import { compareText } from "../support/records.ts";
import type { EntityKey } from "./keys.ts";

export const addressSchema = z.strictObject({ type: z.string(), address: z.string() });
export type Address = z.infer<typeof addressSchema>;

export const serverStateSchema = z.enum([
  "PortAllocation",
  "Creating",
  "Starting",
  "Scheduled",
  "RequestReady",
  "Ready",
  "Reserved",
  "Allocated",
  "Unhealthy",
  "Error",
  "Shutdown",
]);
export type ServerState = z.infer<typeof serverStateSchema>;

interface EntityBase {
  key: EntityKey;
  /** The position of the record that last changed it. Users see it as `resourceVersion`. */
  position: number;
}

/** A summary of a GameServer object, from which a later read can tell which fields someone else has changed. */
export const fingerprintSchema = z.strictObject({
  state: z.string(),
  /** The server's `allocations` at the time. It tells two separate periods in the same state apart. */
  allocations: z.int(),
  /** A digest of each value. */
  labels: z.record(z.string(), z.string()),
  annotations: z.record(z.string(), z.string()),
  counters: z.record(z.string(), counterSchema),
  /** `values` is the digests of the values, joined. */
  lists: z.record(z.string(), z.strictObject({ capacity: int64Schema, values: z.string() })),
});
export type Fingerprint = z.infer<typeof fingerprintSchema>;

/** The Kubernetes object that stands for a resource. The log does not forget a resource while it has one. */
export interface LinkedObject {
  uid: string;
  /** Its `resourceVersion` and `generation` when it was linked or last imported. */
  version: string;
  generation: number;
  /** The object as last imported. It holds while `stamp` is the digest of the object's baseline annotation. */
  edit?: { stamp: string; fingerprint: Fingerprint };
  /** When Agones's sidecar will ask for Ready, at the end of a reservation that the log refused. */
  sidecarTimerMs?: number;
  gone?: true;
}

export interface Resource extends EntityBase, Metadata {
  namespace: string;
  name: string;
  uid: string;
  generation: number;
  createdMs: number;
  /** Set once deletion has been asked for. */
  deletionMs?: number;
  object?: LinkedObject;
}

export interface Owner {
  key: EntityKey;
  uid: string;
}

export interface Node extends EntityBase {
  name: string;
  uid: string;
  /** The runtime's own version of the node: decimal digits that grow with each change. */
  version: string;
  createdMs: number;
  addresses: Address[];
  ready: boolean;
  unschedulable: boolean;
  /** Since when it has been unschedulable. */
  cordonedMs?: number;
  deleting: boolean;
  /** How many times its addresses have been logged: at registration, on a change, or by a live read. */
  observations: number;
  /** When the last observation was logged. */
  observedMs: number;
  /** When the last observation was made, if it was a live read. */
  readMs?: number;
  /** The addresses most recently lost, each with the observation that first lacked it. */
  lost: { address: string; observation: number }[];
  /** Only in a shadow's log. The node is read live until these lost addresses are back, or until `untilMs`. */
  awaited?: { addresses: string[]; untilMs: number };
}

export interface Pod {
  uid: string;
  /** The runtime's own version of the pod: decimal digits that grow with each change. */
  version: string;
  nodeName?: string;
  ips: string[];
  /** When the game container started. Health is judged from here. */
  startedMs?: number;
  /** Why no node takes it yet. */
  unschedulable?: string;
  exit?: { exitCode: number; signal?: string; message?: string };
  failure?: { reason: string; message: string };
  terminating?: true;
  gone?: true;
}

/** Where players reach a server. */
export interface Placement {
  nodeName: string;
  /** Absent for a dev server, which has no node. */
  nodeUid?: string;
  advertised: Address;
  /** The node's addresses. Pod IPs are kept with the pod. */
  addresses: Address[];
}

/** A server's advertised address is not on its node, and no verdict has been given yet. */
export interface Suspicion {
  kind: "missing" | "changed";
  sinceMs: number;
  /** The number of the node's observation that raised it. */
  observation: number;
  deadlineMs: number;
  /** When the deadline was last set. A read from before this time does not count towards that deadline. */
  revisedMs: number;
}

export interface GameServer extends Resource {
  /** The set that made it. */
  owner?: Owner;
  /** The spec that it was created with. The members of a set share one object. */
  spec: GameServerSpec;
  state: ServerState;
  /** When it entered `state`. */
  stateSinceMs: number;
  /** When a member of a set finished starting. */
  readiedMs?: number;
  /** Why it is Unhealthy, Error or Shutdown. */
  ending?: { reason: string; message: string; inferred?: true };
  /** `spec.ports` with host ports chosen and TCPUDP split. Absent until then; no pod is made before. */
  ports?: Port[];
  pod?: Pod;
  /** Its game talks to Agones's sidecar, which writes on the Kubernetes object and ends its own reservations. */
  agonesSidecar?: true;
  /** Why the runtime would not create its pod. */
  podRefusal?: string;
  placement?: Placement;
  suspicion?: Suspicion;
  reservedUntilMs?: number;
  /** The game must confirm its allocation within this long of `stateSinceMs`. It is removed once the game has. */
  claimWithinMs?: number;
  counters?: Record<string, Counter>;
  lists?: Record<string, List>;
  players?: Players;
  /** A dev server's metadata as users last gave it, which recycling puts back. */
  applied?: Metadata;
  /** The probe's annotations as the server was created, if it has a probe. Nothing changes them. */
  probe?: StringMap;
  /** How many times someone other than the game itself has allocated it, re-allocations included. */
  allocations: number;
  /** The last sidecar call that changed it, so that a resent call is applied once. */
  lastCall?: { session: string; number: number };
}

export interface ServerFailure {
  server: string;
  reason: string;
  exitCode?: number;
}

/** The members of a set that have become Ready since `sinceMs`, and those of them that died soon after. */
export interface RecentStarts {
  sinceMs: number;
  readied: number;
  crashes?: {
    count: number;
    firstMs: number;
    lastMs: number;
    /** One of them was created after the first had died, so replacing them does not help. */
    includesReplacement: boolean;
    /** The longest that one of them lived after Ready. */
    longestLifeMs: number;
    last: ServerFailure;
  };
}

/** A set's servers keep dying soon after Ready. It makes one trial server at a time, until one survives. */
export interface CrashLoop {
  sinceMs: number;
  round: number;
  /** No server is made before this time. */
  untilMs: number;
  /** How long after Ready a trial server must live. */
  mustLiveMs: number;
  message: string;
  /** The member that last became Ready. */
  trialServer?: EntityKey;
  hasFinishedMatch?: true;
}

export interface GameServerSet extends Resource {
  /** The fleet that made it. */
  owner?: Owner;
  spec: GameServerSetSpec;
  /** The template's spec with defaults, which every new member takes. */
  serverSpec: GameServerSpec;
  /** When a member last finished starting. Without it, the template is unproven. */
  readiedMs?: number;
  /** These three cover only the time since `readiedMs`. */
  failures?: { count: number; lastMs: number; last: ServerFailure };
  backOff?: { round: number; untilMs: number; message: string };
  stalled?: string;
  recentStarts?: RecentStarts;
  crashLoop?: CrashLoop;
  /** The number of its template among its fleet's revisions. */
  revision?: number;
}

/** A template that a fleet has had. As in a Deployment, a template that returns gets a new number. */
export interface Revision {
  number: number;
  template: GameServerTemplate;
  sinceMs: number;
  /** The fleet's `kubernetes.io/change-cause` at that time, if it had one. */
  annotations: StringMap;
  /** The revision that served the matches when this one came. */
  previous?: number;
  /** The fleet went back to it, so it had no canary. */
  isRollback?: true;
  firstReadyMs?: number;
  /** When its rollout last went on, after a canary, a pause or a crash loop had held it back. */
  releasedMs?: number;
  /** When the crash loop began that its set is in. */
  crashLoopMs?: number;
}

/** The matches that one side of a canary has started. Those that are in none of the other counts are running. */
export const matchCountsSchema = z.strictObject({
  started: z.int(),
  finished: z.int(),
  /** Cut short by the build. */
  lost: z.int(),
  /** Cut short by something else, such as a node or an operator. */
  excluded: z.int(),
});
export type MatchCounts = z.infer<typeof matchCountsSchema>;

/** The comparison of a fleet's current revision with the one before. It counts the matches started since `sinceMs`. */
export interface Canary {
  sinceMs: number;
  stable: MatchCounts;
  canary: MatchCounts;
  /** How many matches the canary is behind its share, in hundredths. It is negative if the canary is ahead. */
  deficit: number;
  /** How many of the canary's first matches are running. Promotion waits for those, however long they last. */
  firstRunning: number;
  /** When the last of those first matches started. */
  firstStartedByMs?: number;
  verdict?: { is: "promoted" | "rolledBack"; timeMs: number; reason: string; message: string };
}

export interface Rollout {
  /** Oldest first. The last is the current one. */
  revisions: Revision[];
  canary?: Canary;
  /** `percent` is the share that the current revision is held at. */
  paused?: { by: "command" | "annotation"; percent: number };
  /** What a changed annotation asks for. */
  requested?: "promote" | "retry";
}

/** Counts of requests, in each of which a request's weight decays over about the time that the name gives. */
export interface RecentRequests {
  minute: number;
  fiveMinutes: number;
  halfHour: number;
  day: number;
}

/** A request that found no server, and that either waits or has an idempotency key. */
export const waitingRequestSchema = z.strictObject({
  /** A digest of its key, if it has one. */
  id: z.string(),
  /** The part of a new server that it needs. It is below 1 if requests share servers by a counter or list. */
  share: z.number(),
  /** When it first found no server. */
  sinceMs: z.int(),
  /** When its wait runs out, or when it was last refused. */
  untilMs: z.int(),
});
export type WaitingRequest = z.infer<typeof waitingRequestSchema>;

/** What is asked of a fleet and how quickly it can answer, for its autoscaler. Requests are counted in servers. */
export interface Demand {
  sinceMs: number;
  /** Running totals of the requests, and of those that found no Ready server. */
  requests: number;
  missed: number;
  lastRequestMs?: number;
  /** As of `lastRequestMs`. */
  recent: RecentRequests;
  /** The time from creation to Ready, as a mean in which recent starts weigh most. */
  starts?: { meanMs: number; weight: number; lastMs: number; newestCreatedMs: number };
  waiting: WaitingRequest[];
  /** When a request without a key was last refused, if no server has been handed out since. */
  unkeyedMs?: number;
  /** Servers that were handed out while requests were waiting, and whose allocators have yet to say to which. */
  unreported?: { servers: number; untilMs: number };
}

export interface Fleet extends Resource {
  spec: FleetSpec;
  /** The size that it is kept at. It follows changes to `spec.replicas` only while no autoscaler targets the fleet. */
  desiredReplicas: number;
  /** The running total of its servers entering Allocated. */
  allocations: Int64;
  /** Absent until its first revision is logged. */
  rollout?: Rollout;
  /** Absent until its first start or request. */
  demand?: Demand;
}

export interface Autoscaler extends Resource {
  spec: AutoscalerSpec;
  status?: AutoscalerStatus;
}

export interface AllocationPolicy extends Resource {
  spec: AllocationPolicySpec;
}

/** What an allocation's reply is made from. */
export type AllocatedServer = Pick<
  GameServer,
  "name" | "labels" | "annotations" | "placement" | "ports" | "counters" | "lists"
> & {
  pod?: Pick<Pod, "ips">;
};

/** An idempotency key that has been used. It has one of `handout`, `reply` and `forwardedTo`. */
export interface AllocationKey extends EntityBase {
  /** A digest of the request that used it. */
  request: string;
  expiresMs: number;
  /** The server as it stood just after the allocation. */
  handout?: AllocatedServer;
  /** Another cluster's answer, as protobuf JSON. */
  reply?: Record<string, unknown>;
  /** The request may have reached this cluster, so a repeat may go nowhere else. */
  forwardedTo?: string;
}

export interface Policy extends EntityBase {
  settings: Record<string, unknown>;
}

export interface Brake extends EntityBase {
  engaged: boolean;
  sinceMs: number;
}

/** Each kind of entity, by the first part of its key. */
export interface Entities {
  node: Node;
  gs: GameServer;
  gss: GameServerSet;
  fleet: Fleet;
  policy: Policy;
  brake: Brake;
  fas: Autoscaler;
  gsap: AllocationPolicy;
  key: AllocationKey;
}
export type Kind = keyof Entities;
export type Entity = Entities[Kind];

/**
 * Whether a Kubernetes object stands for the resource. If so, the resource stays in the log until that object is gone.
 * When its owner is deleted, it is left to Kubernetes's garbage collector, which alone knows whether the user chose to
 * orphan it.
 */
export const hasKubeObject = ({ object }: Resource): boolean => object !== undefined && !object.gone;

export const oldestFirst = (a: Resource, b: Resource): number =>
  a.createdMs - b.createdMs || compareText(a.name, b.name);
