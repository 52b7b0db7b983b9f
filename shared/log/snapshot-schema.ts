// The schemas of a snapshot's lines, and of the entities in them.
//
// They must accept every state that the fold can build, or a sound log would not open. So they check shapes and set no
// limits, and they let through fields that they do not name: the fold copies an adoption's fields onto any resource.
// Specs are checked by the strict schemas of the events that brought them.
import { z } from "zod";
import { autoscalerSpecSchema, autoscalerStatusSchema } from "../agones/autoscaler-spec.ts";
import {
  allocationPolicySpecSchema,
  counterSchema,
  fleetSpecSchema,
  gameServerSetSpecSchema,
  gameServerSpecSchema,
  listSchema,
  metadataSchema,
  portSchema,
} from "../agones/specs.ts";
import {
  addressSchema,
  type Entities,
  fingerprintSchema,
  type Kind,
  matchCountsSchema,
  serverStateSchema,
  waitingRequestSchema,
} from "../domain/entities.ts";
import { NEWEST_LEVEL } from "../domain/format.ts";

const string = z.string();
const number = z.number();
const boolean = z.boolean();
const optionalString = string.optional();
const optionalNumber = number.optional();
const optionalTrue = z.literal(true).optional();
const strings = z.array(string);
const addresses = z.array(addressSchema);
const jsonObject = z.record(string, z.unknown());
/** An int64 without its upper limit, which a running total can pass. */
const digits = string.regex(/^\d+$/);

const entityFields = { key: string, position: number };

const resourceFields = {
  ...entityFields,
  ...metadataSchema.shape,
  namespace: string,
  name: string,
  uid: string,
  generation: number,
  createdMs: number,
  deletionMs: optionalNumber,
  object: z
    .object({
      uid: string,
      version: string,
      generation: number,
      edit: z.object({ stamp: string, fingerprint: fingerprintSchema }).optional(),
      sidecarTimerMs: optionalNumber,
      gone: optionalTrue,
    })
    .optional(),
};

const optionalOwner = z.object({ key: string, uid: string }).optional();

const nodeSchema = z.object({
  ...entityFields,
  name: string,
  uid: string,
  version: string,
  createdMs: number,
  addresses,
  ready: boolean,
  unschedulable: boolean,
  cordonedMs: optionalNumber,
  deleting: boolean,
  observations: number,
  observedMs: number,
  readMs: optionalNumber,
  lost: z.array(z.object({ address: string, observation: number })),
  awaited: z.object({ addresses: strings, untilMs: number }).optional(),
});

const podSchema = z.object({
  uid: string,
  version: string,
  nodeName: optionalString,
  ips: strings,
  startedMs: optionalNumber,
  unschedulable: optionalString,
  exit: z.object({ exitCode: number, signal: optionalString, message: optionalString }).optional(),
  failure: z.object({ reason: string, message: string }).optional(),
  terminating: optionalTrue,
  gone: optionalTrue,
});

const suspicionSchema = z.object({
  kind: z.enum(["missing", "changed"]),
  sinceMs: number,
  observation: number,
  deadlineMs: number,
  revisedMs: number,
});

const serverSchema = z.object({
  ...resourceFields,
  owner: optionalOwner,
  spec: gameServerSpecSchema,
  state: serverStateSchema,
  stateSinceMs: number,
  readiedMs: optionalNumber,
  ending: z.object({ reason: string, message: string, inferred: optionalTrue }).optional(),
  ports: z.array(portSchema).optional(),
  pod: podSchema.optional(),
  agonesSidecar: optionalTrue,
  podRefusal: optionalString,
  placement: z.object({ nodeName: string, nodeUid: optionalString, advertised: addressSchema, addresses }).optional(),
  suspicion: suspicionSchema.optional(),
  reservedUntilMs: optionalNumber,
  claimWithinMs: optionalNumber,
  counters: z.record(string, counterSchema).optional(),
  lists: z.record(string, listSchema).optional(),
  players: z.object({ capacity: digits, ids: strings }).optional(),
  applied: metadataSchema.optional(),
  probe: z.record(string, string).optional(),
  allocations: number,
  lastCall: z.object({ session: string, number }).optional(),
});

const lastFailureSchema = z.object({ server: string, reason: string, exitCode: optionalNumber });

const recentStartsSchema = z.object({
  sinceMs: number,
  readied: number,
  crashes: z
    .object({
      count: number,
      firstMs: number,
      lastMs: number,
      includesReplacement: boolean,
      longestLifeMs: number,
      last: lastFailureSchema,
    })
    .optional(),
});

const crashLoopSchema = z.object({
  sinceMs: number,
  round: number,
  untilMs: number,
  mustLiveMs: number,
  message: string,
  trialServer: optionalString,
  hasFinishedMatch: optionalTrue,
});

// The events that scale a set or a fleet set no lower limit on `replicas`, so neither may these two.
const setSchema = z.object({
  ...resourceFields,
  owner: optionalOwner,
  spec: gameServerSetSpecSchema.extend({ replicas: number }),
  serverSpec: gameServerSpecSchema,
  readiedMs: optionalNumber,
  failures: z.object({ count: number, lastMs: number, last: lastFailureSchema }).optional(),
  backOff: z.object({ round: number, untilMs: number, message: string }).optional(),
  stalled: optionalString,
  recentStarts: recentStartsSchema.optional(),
  crashLoop: crashLoopSchema.optional(),
  revision: optionalNumber,
});

const revisionSchema = z.object({
  number,
  template: fleetSpecSchema.shape.template,
  sinceMs: number,
  annotations: metadataSchema.shape.annotations,
  previous: optionalNumber,
  isRollback: optionalTrue,
  firstReadyMs: optionalNumber,
  releasedMs: optionalNumber,
  crashLoopMs: optionalNumber,
});

const canarySchema = z.object({
  sinceMs: number,
  stable: matchCountsSchema,
  canary: matchCountsSchema,
  deficit: number,
  firstRunning: number,
  firstStartedByMs: optionalNumber,
  verdict: z
    .object({ is: z.enum(["promoted", "rolledBack"]), timeMs: number, reason: string, message: string })
    .optional(),
});

const rolloutSchema = z.object({
  revisions: z.array(revisionSchema),
  canary: canarySchema.optional(),
  paused: z.object({ by: z.enum(["command", "annotation"]), percent: number }).optional(),
  requested: z.enum(["promote", "retry"]).optional(),
});

const demandSchema = z.object({
  sinceMs: number,
  requests: number,
  missed: number,
  lastRequestMs: optionalNumber,
  recent: z.object({ minute: number, fiveMinutes: number, halfHour: number, day: number }),
  starts: z.object({ meanMs: number, weight: number, lastMs: number, newestCreatedMs: number }).optional(),
  waiting: z.array(waitingRequestSchema),
  unkeyedMs: optionalNumber,
  unreported: z.object({ servers: number, untilMs: number }).optional(),
});

const fleetSchema = z.object({
  ...resourceFields,
  spec: fleetSpecSchema.extend({ replicas: number }),
  desiredReplicas: number,
  allocations: digits,
  rollout: rolloutSchema.optional(),
  demand: demandSchema.optional(),
});

const allocatedServerSchema = serverSchema
  .pick({ name: true, labels: true, annotations: true, placement: true, ports: true, counters: true, lists: true })
  .extend({ pod: podSchema.pick({ ips: true }).optional() });

const allocationKeySchema = z.object({
  ...entityFields,
  request: string,
  expiresMs: number,
  handout: allocatedServerSchema.optional(),
  reply: jsonObject.optional(),
  forwardedTo: optionalString,
});

const entitySchemas = {
  node: nodeSchema,
  gs: serverSchema,
  gss: setSchema,
  fleet: fleetSchema,
  policy: z.object({ ...entityFields, settings: jsonObject }),
  brake: z.object({ ...entityFields, engaged: boolean, sinceMs: number }),
  fas: z.object({ ...resourceFields, spec: autoscalerSpecSchema, status: autoscalerStatusSchema.optional() }),
  gsap: z.object({ ...resourceFields, spec: allocationPolicySpecSchema }),
  key: allocationKeySchema,
} satisfies Record<Kind, z.ZodType>;

type Parsed<K extends Kind> = z.infer<(typeof entitySchemas)[K]>;
/** Plain assignability would overlook an optional field that only one side has. */
type DeepRequired<T> = T extends object ? { [Field in keyof T]-?: DeepRequired<T[Field]> } : T;
type BothForms<T> = [T, DeepRequired<T>];

// One of these two lines fails to compile when a type in entities.ts and its schema above differ in any field.
entitySchemas satisfies { [K in Kind]: BothForms<Parsed<K>> extends BothForms<Entities[K]> ? unknown : never };
entitySchemas satisfies { [K in Kind]: BothForms<Entities[K]> extends BothForms<Parsed<K>> ? unknown : never };

export const headerSchema = z.strictObject({
  /** The snapshot's format, which is the log's format level at this position. */
  snapshot: z.int().min(1).max(NEWEST_LEVEL),
  logId: string,
  position: z.int(),
  recordId: string,
  timeMs: z.int(),
  horizon: z.int(),
  /** How many entity lines follow. */
  entities: z.int(),
  /** How many version lines follow. */
  versions: z.int(),
});
export type SnapshotHeader = z.infer<typeof headerSchema>;

export const versionLineSchema = z.strictObject({ version: string, commit: string, position: z.int() });

/** A spec is stored, and checked, once for all the servers that share it. */
export const specLineSchema = z.strictObject({ spec: gameServerSpecSchema });

/** `spec` is the number of an earlier spec line, counted from 0. */
export const serverLineSchema = z.strictObject({ entity: serverSchema.omit({ spec: true }), spec: z.int() });

/** The line of each kind of entity other than a server. */
export const entityLineSchemas = new Map<string, z.ZodType<{ entity: Entities[Kind] }>>(
  Object.entries(entitySchemas)
    .filter(([kind]) => kind !== "gs")
    .map(([kind, entity]) => [kind, z.strictObject({ entity })]),
);
