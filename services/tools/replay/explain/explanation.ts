import type { DemandSummary } from "../../../../shared/console/contract.ts";
import type { CanaryEvidence, EventOf, EventType, Evidence } from "../../../../shared/domain/events.ts";
import type { LogPoint } from "../../../../shared/domain/evolve/resource.ts";
import type { EntityKey } from "../../../../shared/domain/keys.ts";
import type { UncountedReason } from "../../../../shared/domain/requests.ts";
import type { MovedFrom } from "../incidents.ts";

export interface ExplainRequest {
  subject: EntityKey;
  /** Show routine events too, and give each event a line of its own. */
  all?: boolean;
  /** Narrows the timeline and the count of requests. The rest of the answer still draws on what came before. */
  sinceMs?: number;
  /** The answer is as of this time. */
  untilMs?: number;
}

/** An event, or a run of similar events. Its own time and position are those of the first. */
export interface TimelineLine extends LogPoint {
  type: EventType;
  /** The service that decided or saw it. */
  by: string;
  /** The first few of the entities that it is about. */
  entities: EntityKey[];
  /** It describes the last event of a run on one entity, the first of a run over many servers, or the sums of reports. */
  text: string;
  /** How many events the line stands for, and where the last of them is. */
  count: number;
  last: LogPoint;
  /** Which use of the subject's name this belongs to, counted from 1. */
  life: number;
  /** The server was Allocated when this happened to it. */
  match?: true;
  evidence?: Evidence;
  canaryEvidence?: CanaryEvidence & { revision: number };
  crashLoopEvidence?: Pick<EventOf<"GameServerSetCrashLooped">, "sinceMs" | "readied" | "crashed" | "mustLiveMs">;
  /** For a verdict that rests on another node or another UID, and not on addresses: where the server had been. */
  movedFrom?: MovedFrom;
  /** The brake was on at this suspicion or verdict. */
  braked?: true;
}

/** This is what `explain -o json` prints. */
export interface Explanation {
  subject: EntityKey;
  /** Sentences, the most important first. */
  answer: string[];
  asOf: LogPoint;
  /** Where the history begins, if that is not the log's beginning. */
  snapshot?: LogPoint;
  /** The requests of a fleet, or of an autoscaler's fleet. */
  demand?: DemandSummary;
  /** Why `demand` is absent, or begins later than was asked for. */
  uncounted?: UncountedReason;
  timeline: TimelineLine[];
  /** The number of routine events that `all` would show. */
  omitted: number;
}
