// The parameters and results of the console's queries, one for each route under /v1/console.
// Times are milliseconds since the epoch.
import { z } from "zod";
import { addressSchema, matchCountsSchema, serverStateSchema } from "../domain/entities.ts";
import { canaryEvidenceSchema, canaryPolicySchema, evidenceSchema, migrationPolicySchema } from "../domain/events.ts";

const wholeNumber = z
  .string()
  .regex(/^\d{1,15}$/, "must be a whole number")
  .transform(Number);
const text = z.string().max(1_000);

const timeParameters = {
  from: wholeNumber.optional().describe("The start of the period, in ms since the epoch."),
  to: wholeNumber.optional().describe("Its end. Without it, the present."),
  span: wholeNumber.optional().describe("Its length in seconds, if `from` is not given. An hour by default."),
  at: wholeNumber.optional().describe("The moment to show. Without it, the end of the period."),
};
const page = wholeNumber.optional().describe("From 0.");
const q = text.optional().describe("Search terms, all of which must match.");

export const PARAMETER_SCHEMAS = {
  frame: z.strictObject(timeParameters),
  overview: z.strictObject({ ...timeParameters, fleetPage: page, nodePage: page, page }),
  timeline: z.strictObject({ ...timeParameters, q, node: text.optional(), page }),
  rollouts: z.strictObject({ ...timeParameters, namespace: text.optional(), fleet: text.optional(), page }),
  search: z.strictObject({ ...timeParameters, q, page }),
  detail: z.strictObject({ ...timeParameters, open: text.describe("The id of a lane."), mark: text.optional() }),
  "what-if": z.strictObject({ ...timeParameters, set: text.describe("KEY=VALUE pairs, with spaces between."), page }),
};
export type Topic = keyof typeof PARAMETER_SCHEMAS;
export type QueryParameters<T extends Topic> = z.output<(typeof PARAMETER_SCHEMAS)[T]>;

const paged = <Item extends z.ZodType>(item: Item) =>
  z.object({ items: z.array(item), page: z.int(), size: z.int(), total: z.int() });
export type Paged<Item> = { items: Item[]; page: number; size: number; total: number };

/** The stretch of time on show, and the moment in it that the slider is at. */
const period = z.object({ fromMs: z.int(), toMs: z.int(), atMs: z.int() });
export type Period = z.infer<typeof period>;

const phase = z.enum([...serverStateSchema.options, "Deleting", "Deleted", "NotCreated"]);
/** A server's state, or the reason why it has none at the moment shown. */
export type Phase = z.infer<typeof phase>;

const matchCounts = matchCountsSchema.extend({ running: z.int() });

/** A logged event that is shown as a marker on the timeline. */
const mark = z.object({
  /** The record's position and the event's place in it. */
  id: z.string(),
  timeMs: z.int(),
  /** `stopped` is for a match that was cut short with no failure or verdict, as by a delete. */
  kind: z.enum([
    "address",
    "read",
    "note",
    "suspected",
    "deadline",
    "cleared",
    "verdict",
    "failure",
    "stopped",
    "rollout",
    "promoted",
  ]),
  text: z.string(),
  /** The service that logged it. */
  by: z.string(),
  /** It cut a match short, or ended a server that had none. */
  ended: z.enum(["match", "server"]).optional(),
  evidence: evidenceSchema.optional(),
  /** For the verdict on a canary. */
  canary: canaryEvidenceSchema.extend({ revision: z.int(), stable: matchCounts, canary: matchCounts }).optional(),
  /** For a verdict that rests on another node or another UID, and not on addresses: where the server had been. */
  movedFrom: z.object({ nodeName: z.string(), nodeUid: z.string().optional() }).optional(),
  /** For an ending by Agones, which gives no evidence: the server's and the node's addresses then. */
  stood: z.object({ advertised: addressSchema, nodeName: z.string(), seen: z.array(addressSchema) }).optional(),
});
export type TimelineMark = z.infer<typeof mark>;

/** Suspicions and verdicts on one node that are close together in time. */
const incident = z.object({
  node: z.string(),
  fromMs: z.int(),
  toMs: z.int(),
  open: z.boolean(),
  suspected: z.int(),
  ended: z.int(),
  matchesEnded: z.int(),
});
export type Incident = z.infer<typeof incident>;

/** A time during which a fleet's rollout had failed for one reason, such as a rollback or a crash loop. */
const failedRollout = z.object({
  name: z.string(),
  namespace: z.string(),
  revision: z.int().optional(),
  reason: z.string(),
  fromMs: z.int(),
  /** Absent while it lasts. */
  toMs: z.int().optional(),
});
export type FailedRollout = z.infer<typeof failedRollout>;

const rolloutState = z.object({
  phase: z.enum(["Complete", "Progressing", "Failed"]),
  reason: z.string(),
  paused: z.boolean(),
});
export type RolloutState = z.infer<typeof rolloutState>;

const rollout = rolloutState.extend({
  message: z.string(),
  /** Newest first: the current one, the stable one, and older ones that still have servers. */
  revisions: z.array(
    z.object({
      revision: z.int(),
      role: z.enum(["current", "stable", "old"]),
      images: z.array(z.string()),
      changeCause: z.string().optional(),
      percent: z.number().optional(),
      /** Absent once the rollout is complete. */
      servers: z.object({ ready: z.int(), allocated: z.int() }).optional(),
      matches: matchCounts.optional(),
    }),
  ),
  canary: z
    .object({
      oddsOfWorse: z.number(),
      oddsOfSame: z.number(),
      policy: canaryPolicySchema,
      verdict: z.object({ is: z.enum(["Promoted", "RolledBack"]), timeMs: z.int(), message: z.string() }).optional(),
    })
    .optional(),
});
export type RolloutView = z.infer<typeof rollout>;

const endedMatch = z.object({
  startedMs: z.int(),
  endedMs: z.int(),
  outcome: z.enum(["Finished", "CutShort"]),
  reason: z.string(),
  causedByBuild: z.literal(true).optional(),
  revision: z.int().optional(),
});
export type EndedMatch = z.infer<typeof endedMatch>;

const server = z.object({
  id: z.string(),
  name: z.string(),
  namespace: z.string(),
  fleet: z.string().optional(),
  node: z.string().optional(),
  phase,
  sinceMs: z.int().optional(),
  address: z.string().optional(),
  suspicion: z.object({ kind: z.string(), sinceMs: z.int(), deadlineMs: z.int() }).optional(),
  ending: z.object({ timeMs: z.int(), reason: z.string(), message: z.string(), match: z.boolean() }).optional(),
});
export type ServerRow = z.infer<typeof server>;

const counts = { ready: z.int(), allocated: z.int(), suspected: z.int(), servers: z.int() };
const node = z.object({
  name: z.string(),
  /** Absent while there is no such node. */
  condition: z.string().optional(),
  addresses: z.array(addressSchema),
});
export type NodeRow = z.infer<typeof node>;

const fleetPhase = z.enum(["NotCreated", "Present", "Deleting", "Deleted"]);
export type FleetPhase = z.infer<typeof fleetPhase>;

/** A time during which requests found no Ready server of a fleet. */
const shortage = z.object({ fromMs: z.int(), toMs: z.int(), lengthMs: z.int(), missed: z.int(), ongoing: z.boolean() });
export type Shortage = z.infer<typeof shortage>;

/** A fleet's requests over a period. */
const demand = z.object({
  fromMs: z.int(),
  toMs: z.int(),
  requests: z.int(),
  /** Those that found no Ready server. The next four say what became of them. */
  missed: z.int(),
  servedLater: z.int(),
  passedOn: z.int(),
  waiting: z.int(),
  neverServed: z.int(),
  /** Of those that were served later. */
  meanWaitMs: z.int(),
  /** Of any missed request, served or not. */
  longestWaitMs: z.int(),
  /** Calls that ended without a server, retries included. */
  refusals: z.int(),
  /** Further requests, which a new server would not have suited either. */
  unsuitable: z.int(),
  shortageCount: z.int(),
  shortageMs: z.int(),
  /** In order of time. The console gets only the longest. */
  shortages: z.array(shortage),
});
export type DemandSummary = z.infer<typeof demand>;

/** The log holds no missed requests, or none before `untilMs`. */
const uncounted = z.object({ reason: z.enum(["shadow", "formatLevel"]), untilMs: z.int().optional() });
export type Uncounted = z.infer<typeof uncounted>;

const namedFleet = z.object({ name: z.string(), namespace: z.string(), phase: fleetPhase });
const fleet = namedFleet.extend({
  ready: z.int(),
  allocated: z.int(),
  /** Null if the log has the fleet's servers and not the fleet. */
  desired: z.int().nullable(),
  rollout: rolloutState.optional(),
  series: z
    .array(z.tuple([z.int(), z.int(), z.int(), z.int().nullable()]))
    .describe("Time, Ready, Allocated, desired."),
  /** From the start of the period to the moment shown. */
  demand: demand.optional(),
  missedSeries: z.array(z.tuple([z.int(), z.int(), z.int()])).describe("From, to, missed requests."),
});
export type FleetRow = z.infer<typeof fleet>;

const span = { fromMs: z.int(), toMs: z.int() };
/** One row of the timeline: the cluster, a fleet, a node or a server. */
const lane = z.object({
  id: z.string(),
  name: z.string(),
  /** As of the moment shown. */
  status: z.string(),
  deadlineMs: z.int().optional(),
  bars: z.array(z.object({ ...span, tone: z.string(), text: z.string() })),
  /** The periods in which the server was under suspicion. */
  graces: z.array(z.object({ ...span, deadlineMs: z.int() })),
  marks: z.array(mark.pick({ id: true, timeMs: true, kind: true, text: true })),
});
export type Lane = z.infer<typeof lane>;

/** What became of a server, in the recording or in a replay. */
const serverOutcome = z.object({
  state: z.string(),
  time: z.string().optional(),
  reason: z.string().optional(),
  message: z.string().optional(),
  match: z.boolean(),
  suspicionOpen: z.boolean(),
});
export type ServerOutcomeView = z.infer<typeof serverOutcome>;

const pairs = z.array(z.tuple([z.string(), z.string()]));

export const RESULT_SCHEMAS = {
  frame: z.object({
    period,
    /** The stretch of history that has been read. */
    startMs: z.int(),
    endMs: z.int(),
    /** The log has history before `startMs`. */
    older: z.boolean(),
    /** The period holds more than fits in memory, so its start is left out. */
    cut: z.boolean(),
    incidents: z.array(incident),
    failedRollouts: z.array(failedRollout),
    previousMs: z.int().optional(),
    nextMs: z.int().optional(),
    policy: migrationPolicySchema.optional(),
    braked: z.boolean(),
    shadow: z.boolean(),
  }),
  overview: z.object({
    period,
    totals: z.object({ ...counts, nodes: z.int(), matchesEnded: z.int() }),
    suspects: z.array(server),
    fleets: paged(fleet),
    shortages: paged(shortage.extend({ name: z.string(), namespace: z.string() })),
    uncounted: uncounted.optional(),
    nodes: paged(node.extend(counts)),
    servers: paged(server),
  }),
  timeline: z.object({
    period,
    cluster: lane,
    /** The fleets that had a rollout in the period, those with a failure first. */
    fleets: paged(lane),
    groups: paged(z.object({ node: lane, servers: paged(lane) })),
  }),
  rollouts: z.object({
    period,
    fleets: paged(
      z.object({
        id: z.string(),
        name: z.string(),
        namespace: z.string(),
        rollout,
        /** When the rollout was as shown. It may have changed between then and the moment shown. */
        asOfMs: z.int(),
        /** The mark of its canary's verdict, if the history reaches back to that. */
        verdictMark: z.string().optional(),
      }),
    ),
  }),
  search: z.object({
    period,
    nodes: z.array(node),
    fleets: z.array(namedFleet),
    forwarded: z.array(z.object({ key: z.string(), timeMs: z.int(), cluster: z.string() })),
    servers: paged(server.extend({ matched: z.array(z.string()) })),
  }),
  detail: z.object({
    period,
    /** These three are absent for the cluster's lane. */
    server: server
      .extend({ labels: pairs, annotations: pairs, keys: z.array(z.string()), lastMatch: endedMatch.optional() })
      .optional(),
    fleet: namedFleet.extend({ rollout: rollout.optional(), demand: demand.optional() }).optional(),
    node: node.optional(),
    uncounted: uncounted.optional(),
    found: z.boolean(),
    /** The server is still under suspicion, so more events about it will follow. */
    undecided: z.boolean(),
    selected: mark.optional(),
    /** When the node next had the address that the selected verdict missed. */
    backMs: z.int().optional(),
    /** The lane's events around the selected mark, or else around the moment shown. */
    story: z.array(mark.pick({ timeMs: true, kind: true, text: true }).extend({ id: z.string().optional() })),
    omitted: z.int(),
  }),
  "what-if": z.object({
    period,
    /** Later than the period, if a suspicion was open at its end. */
    evidenceEndMs: z.int(),
    matchesSaved: z.int(),
    matchesLost: z.int(),
    unknown: z.int(),
    caveats: z.array(z.string()),
    differences: paged(
      z.object({
        name: z.string(),
        namespace: z.string(),
        node: z.string().optional(),
        match: z.enum(["saved", "lost", "unknown"]).optional(),
        recorded: serverOutcome,
        replayed: serverOutcome,
      }),
    ),
  }),
} satisfies Record<Topic, z.ZodType>;
export type QueryResult<T extends Topic> = z.infer<(typeof RESULT_SCHEMAS)[T]>;

/** Work that takes longer than one call reports its progress, from 0 to 1. The caller then asks again. */
export type Reply<T extends Topic> = { answer: QueryResult<T> } | { progress: number };

export type Query = { [T in Topic]: { topic: T; question: QueryParameters<T> } }[Topic];
