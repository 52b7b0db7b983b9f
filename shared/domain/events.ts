// Every event that the log may hold; docs/reference/events.md describes them. Stored logs must stay readable, so add types and
// optional fields, and change nothing. Objects are strict: a reader that meets a field it does not know must stop,
// not fold a different state.
import { z } from "zod";
import { autoscalerSpecSchema, autoscalerStatusSchema } from "../agones/autoscaler-spec.ts";
import {
  allocationPolicySpecSchema,
  fleetSpecSchema,
  gameServerSetSpecSchema,
  gameServerSpecSchema,
  metadataSchema,
  portSchema,
  stringMapSchema,
} from "../agones/specs.ts";
import { int64Schema } from "../support/int64.ts";
import { addressSchema, fingerprintSchema, matchCountsSchema, waitingRequestSchema } from "./entities.ts";

const event = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.strictObject({ type: z.literal(type), entity: z.string(), ...shape });

const version = z.string().regex(/^\d+$/);
const addresses = z.array(addressSchema);
const strings = z.array(z.string());
/** A null value removes the key. */
const patch = z.record(z.string(), z.string().nullable());

// A fact is what a runtime observed. A decision is what a rule or a user chose.
const nodeFact = { uid: z.string(), version };
const nodeCondition = { ready: z.boolean(), unschedulable: z.boolean(), deleting: z.boolean() };

const nodeFacts = [
  event("NodeRegistered", { ...nodeFact, addresses, ...nodeCondition }),
  // `late`: a shadow was not watching when it happened, so it may be much older than its record.
  event("NodeAddressChanged", { ...nodeFact, addresses, readMs: z.int().optional(), late: z.literal(true).optional() }),
  // A shadow reads the node live until these are back, because its log holds no suspicion that would ask for reads.
  event("NodeAddressesAwaited", { ...nodeFact, awaited: strings, untilMs: z.int() }),
  // A live read that found the addresses unchanged. It is logged only as evidence, while the node is under suspicion.
  event("NodeRead", { ...nodeFact, addresses, ready: z.boolean(), readMs: z.int() }),
  event("NodeConditionChanged", { ...nodeFact, ...nodeCondition }),
  event("NodeRemoved", { uid: z.string() }),
] as const;

const podFact = { podUid: z.string(), version };

const podFacts = [
  event("PodCreated", { ...podFact, agonesSidecar: z.literal(true).optional() }),
  event("PodRefused", { message: z.string() }),
  event("PodUnschedulable", { ...podFact, message: z.string() }),
  event("PodScheduled", { ...podFact, nodeName: z.string() }),
  event("PodIpAssigned", { ...podFact, ips: strings }),
  event("ContainerStarted", { ...podFact, startedMs: z.int() }),
  event("ContainerExited", {
    ...podFact,
    exitCode: z.int(),
    signal: z.string().optional(),
    message: z.string().optional(),
  }),
  event("PodFailed", { ...podFact, reason: z.string(), message: z.string() }),
  event("PodTerminating", podFact),
  event("PodDeleted", { podUid: z.string() }),
] as const;

const objectFacts = [
  event("ObjectObserved", {
    uid: z.string(),
    version,
    generation: z.int(),
    edit: z.strictObject({ stamp: z.string(), fingerprint: fingerprintSchema }).optional(),
    /** What someone wrote on the object and the log did not take, with the reason. */
    ignored: strings.optional(),
    sidecarTimerMs: z.int().optional(),
    /** Agones made the object. These fields carry over its history, which no other event can give. */
    takenOver: z
      .strictObject({
        createdMs: z.int(),
        allocations: int64Schema.optional(),
        agonesSidecar: z.literal(true).optional(),
      })
      .optional(),
  }),
  event("ObjectDeleted", { uid: z.string() }),
] as const;

/** The sidecar call that caused an event, if one did. */
const call = z.strictObject({ session: z.string(), number: z.int() }).optional();
/** The sidecar's probe spoke for the game. */
const byProbe = z.literal(true).optional();
/** `reason` is a word for programs, and `message` is a sentence for people. */
const reasonFields = { reason: z.string(), message: z.string() };

export const migrationPolicySchema = z.strictObject({
  graceSeconds: z.number(),
  allocatedGraceSeconds: z.number(),
  confirmations: z.int(),
  brakePercent: z.number(),
});

export const evidenceSchema = z.strictObject({
  advertised: addressSchema,
  nodeName: z.string(),
  // These three are absent when the node is.
  seen: addresses.optional(),
  nodeUid: z.string().optional(),
  nodeReady: z.boolean().optional(),
  /** Consecutive observations that lacked the advertised address. */
  count: z.int(),
  /** When the last observation was made, if it was a live read. */
  readMs: z.int().optional(),
  deadlineMs: z.int(),
  policy: migrationPolicySchema,
});
export type Evidence = z.infer<typeof evidenceSchema>;

const suspicionFields = { kind: z.enum(["missing", "changed"]), message: z.string(), evidence: evidenceSchema };

const serverDecisions = [
  event("GameServerApplied", { uid: z.string(), metadata: metadataSchema, spec: gameServerSpecSchema }),
  // Spec and metadata come from the set, so that a pod template is logged once per set.
  event("GameServerCreated", { uid: z.string(), set: z.string() }),
  event("PortsAssigned", { ports: z.array(portSchema) }),
  event("AddressAssigned", {
    nodeName: z.string(),
    nodeUid: z.string().optional(),
    advertised: addressSchema,
    addresses,
    /** Why it replaces an earlier address. */
    message: z.string().optional(),
  }),
  event("MigrationSuspected", { ...suspicionFields, sinceMs: z.int(), observation: z.int() }),
  event("MigrationDeadlineMoved", { ...suspicionFields, revisedMs: z.int() }),
  event("MigrationCleared", { ...reasonFields, evidence: evidenceSchema }),
  event("MigrationConfirmed", { ...reasonFields, evidence: evidenceSchema }),
  event("Readied", { call, byProbe }),
  event("Reserved", { call, untilMs: z.int().optional() }),
  event("ReservationExpired", {}),
  event("Allocated", {
    call,
    via: z.enum(["allocator", "sdk", "edit", "recovery", "agones"]),
    labels: stringMapSchema.optional(),
    annotations: stringMapSchema.optional(),
    claimWithinMs: z.int().optional(),
    byProbe,
    /** Counter and list actions that could not be carried out. */
    skipped: z.array(z.strictObject({ kind: z.enum(["Counter", "List"]), message: z.string() })).optional(),
  }),
  event("MetadataChanged", { call, labels: patch.optional(), annotations: patch.optional() }),
  event("CounterChanged", { call, name: z.string(), count: int64Schema, capacity: int64Schema }),
  event("ListChanged", { call, name: z.string(), capacity: int64Schema, removed: strings, added: strings }),
  event("PlayersChanged", { call, capacity: int64Schema, removed: strings, added: strings }),
  // `inferred`: a shadow guessed the cause, as Agones had given none. If Agones does later, EndingExplained logs it.
  event("MarkedUnhealthy", { call, ...reasonFields, inferred: z.literal(true).optional() }),
  event("EndingExplained", { uid: z.string(), ...reasonFields }),
  event("MarkedError", reasonFields),
  event("ShutdownRequested", { call, ...reasonFields }),
  // It is in the commit of its cause. The labels and the cause's message are left out, since they can be large.
  event("MatchEnded", {
    uid: z.string(),
    outcome: z.enum(["Finished", "CutShort"]),
    reason: z.string(),
    /** The game crashed or hung, and neither its node nor an eviction explains that. */
    causedByBuild: z.literal(true).optional(),
    startedMs: z.int(),
    lengthMs: z.int(),
    nodeName: z.string().optional(),
    fleet: z.string().optional(),
    revision: z.int().optional(),
  }),
  event("GameServerRecycled", {}),
  event("GameServerDeletionRequested", reasonFields),
  event("GameServerDeleted", {}),
] as const;

const fleetDecisions = [
  event("GameServerSetApplied", {
    uid: z.string(),
    owner: z.strictObject({ key: z.string(), uid: z.string() }).optional(),
    metadata: metadataSchema,
    spec: gameServerSetSpecSchema,
    // The defaults are logged, not recomputed, so that a later change to them cannot alter an old log.
    serverSpec: gameServerSpecSchema.omit({ template: true }),
    /** The fleet made it again for an earlier revision. */
    revision: z.int().optional(),
  }),
  event("GameServerSetScaled", { from: z.int(), to: z.int() }),
  event("GameServerSetReconfigured", gameServerSetSpecSchema.pick({ scheduling: true, priorities: true }).shape),
  event("GameServerSetBackedOff", { untilMs: z.int(), message: z.string() }),
  event("GameServerSetStalled", { message: z.string() }),
  event("GameServerSetCrashLooped", {
    untilMs: z.int(),
    mustLiveMs: z.int(),
    message: z.string(),
    /** How many servers became Ready since `sinceMs`, and how many of those died soon after. */
    sinceMs: z.int(),
    readied: z.int(),
    crashed: z.int(),
  }),
  event("GameServerSetRecovered", { message: z.string() }),
  event("GameServerSetDeletionRequested", reasonFields),
  event("GameServerSetDeleted", {}),
  event("FleetApplied", { uid: z.string(), metadata: metadataSchema, spec: fleetSpecSchema }),
  event("FleetReplicasSet", { from: z.int(), to: z.int() }),
  event("FleetScaled", {
    from: z.int(),
    to: z.int(),
    autoscaler: z.string(),
    message: z.string(),
    inputs: stringMapSchema,
  }),
  // One allocator's sums since `sinceMs`. Requests that got a server at once are not here, but in Allocated.
  event("UnmetDemandCounted", {
    sinceMs: z.int(),
    /** Requests that found no Ready server. Retries under one key are one request. */
    missed: z.int(),
    /** Missed requests that another fleet or cluster served at once. */
    passedOn: z.int(),
    /** Missed requests, of this interval or an earlier one, that got a server by waiting or by a retry. */
    served: z.int(),
    /** The waits of those that were served, added up. */
    totalWaitMs: z.int(),
    /** The longest that a request had gone without a server when it was served or refused. */
    longestWaitMs: z.int(),
    /** Calls that ended without a server, retries included. */
    refusals: z.int(),
    /** Further requests that named the fleet and found no server, but that a new server would not suit either. */
    unsuitable: z.int(),
    /** Additions to the fleet's list of waiting requests, and those that leave it with or without a server. */
    waiting: z.array(waitingRequestSchema),
    servedIds: strings,
    leftIds: strings,
    /** A request that cannot be listed still lacks a server of this fleet. */
    unkeyed: z.literal(true).optional(),
  }),
  event("FleetDeletionRequested", reasonFields),
  event("FleetDeleted", {}),
] as const;

export const canaryPolicySchema = z.strictObject({
  rollbackOdds: z.number(),
  minLostMatches: z.int(),
  promotionOdds: z.number(),
  marginPercent: z.number(),
  longestMatchSeconds: z.number(),
});

export const canaryEvidenceSchema = z.strictObject({
  stableRevision: z.int(),
  stable: matchCountsSchema,
  canary: matchCountsSchema,
  /** How much likelier these counts are if the new build is worse than if it is the same. */
  oddsOfWorse: z.number(),
  /** How much likelier they are if it is the same than if it loses more matches by the policy's margin. */
  oddsOfSame: z.number(),
  policy: canaryPolicySchema,
});
export type CanaryEvidence = z.infer<typeof canaryEvidenceSchema>;

const verdictFields = { revision: z.int(), ...reasonFields, evidence: canaryEvidenceSchema };

const rolloutDecisions = [
  // The template comes from the set, so that it is not logged once more.
  event("RolloutStarted", {
    revision: z.int(),
    set: z.string(),
    previous: z.int().optional(),
    /** The earlier number of the same template. */
    replaces: z.int().optional(),
    isRollback: z.literal(true).optional(),
    canaryPercent: z.number().optional(),
    /** The fleet is paused, so the revision gets no server yet. */
    isHeld: z.literal(true).optional(),
  }),
  event("RolloutPaused", { through: z.enum(["command", "annotation"]), percent: z.number() }),
  event("RolloutResumed", {}),
  event("CanaryPromoted", verdictFields),
  event("CanaryRolledBack", verdictFields),
  event("CanaryRetried", { revision: z.int() }),
] as const;

const autoscalerDecisions = [
  event("AutoscalerApplied", { uid: z.string(), metadata: metadataSchema, spec: autoscalerSpecSchema }),
  event("AutoscalerStatusChanged", { status: autoscalerStatusSchema }),
  event("AutoscalerDeletionRequested", reasonFields),
  event("AutoscalerDeleted", {}),
] as const;

const usedKeyFields = { request: z.string(), expiresMs: z.int() };

const allocationDecisions = [
  event("AllocationPolicyApplied", { uid: z.string(), metadata: metadataSchema, spec: allocationPolicySpecSchema }),
  event("AllocationPolicyDeletionRequested", reasonFields),
  event("AllocationPolicyDeleted", {}),
  // It follows the allocation's other events in their commit, so the fold finds the server as it was handed out.
  event("AllocationKeyAnswered", { ...usedKeyFields, server: z.string() }),
  event("AllocationKeyForwarded", { ...usedKeyFields, cluster: z.string() }),
  event("AllocationKeyAnsweredRemotely", { ...usedKeyFields, reply: z.record(z.string(), z.unknown()) }),
  event("AllocationKeyReleased", {}),
] as const;

const brakeFields = { suspectedNodes: strings, nodes: z.int(), brakePercent: z.number(), sinceMs: z.int() };

const logDecisions = [
  event("MigrationBrakeEngaged", brakeFields),
  event("MigrationBrakeReleased", brakeFields),
  event("PolicySet", { settings: z.record(z.string(), z.unknown()) }),
  event("HorizonMoved", { position: z.int() }),
] as const;

export const eventSchema = z.discriminatedUnion("type", [
  ...nodeFacts,
  ...podFacts,
  ...objectFacts,
  ...serverDecisions,
  ...fleetDecisions,
  ...rolloutDecisions,
  ...autoscalerDecisions,
  ...allocationDecisions,
  ...logDecisions,
]);

export type Event = z.infer<typeof eventSchema>;
export type EventType = Event["type"];
export type EventOf<Type extends EventType> = Extract<Event, { type: Type }>;

export type NodeEvent = z.infer<(typeof nodeFacts)[number]>;
export type PodEvent = z.infer<(typeof podFacts)[number]>;
export type ObjectEvent = z.infer<(typeof objectFacts)[number]>;
export type ServerEvent = z.infer<(typeof serverDecisions)[number]>;
export type FleetEvent = z.infer<(typeof fleetDecisions)[number]>;
export type RolloutEvent = z.infer<(typeof rolloutDecisions)[number]>;
export type AutoscalerEvent = z.infer<(typeof autoscalerDecisions)[number]>;
export type AllocationEvent = z.infer<(typeof allocationDecisions)[number]>;
export type LogEvent = z.infer<(typeof logDecisions)[number]>;

const typesOf = (group: readonly { shape: { type: { value: EventType } } }[]): ReadonlySet<EventType> =>
  new Set(group.map((schema) => schema.shape.type.value));

const guardFor =
  <Member extends Event>(types: ReadonlySet<EventType>) =>
  (candidate: Event): candidate is Member =>
    types.has(candidate.type);

export const EVENT_TYPES = typesOf(eventSchema.options);
export const isNodeEvent = guardFor<NodeEvent>(typesOf(nodeFacts));
export const isPodEvent = guardFor<PodEvent>(typesOf(podFacts));
export const isObjectEvent = guardFor<ObjectEvent>(typesOf(objectFacts));
export const isServerEvent = guardFor<ServerEvent>(typesOf(serverDecisions));
export const isFleetEvent = guardFor<FleetEvent>(typesOf(fleetDecisions));
export const isRolloutEvent = guardFor<RolloutEvent>(typesOf(rolloutDecisions));
export const isAllocationEvent = guardFor<AllocationEvent>(typesOf(allocationDecisions));
export const isAutoscalerEvent = guardFor<AutoscalerEvent>(typesOf(autoscalerDecisions));

const GAMEPLAY_EVENTS: readonly EventType[] = [
  "Allocated",
  "CounterChanged",
  "ListChanged",
  "PlayersChanged",
  "MetadataChanged",
];

/** The events of matches in play. They are the most frequent by far, and most rules need not look at them. */
export const isGameplayEvent = ({ type }: Event): boolean => GAMEPLAY_EVENTS.includes(type);
