import type { EventType, Evidence } from "../../../../shared/domain/events.ts";
import type { LogPoint } from "../../../../shared/domain/evolve/moment.ts";
import type { EntityKey } from "../../../../shared/domain/keys.ts";
import type { MovedFrom } from "../aftermath.ts";

export interface Question {
  subject: EntityKey;
  /** Leave nothing out and collapse nothing. */
  all?: boolean;
  /** Narrows the timeline. The answer still draws on what came before. */
  sinceMs?: number;
  /** The answer is as of this time. */
  untilMs?: number;
}

/** An event, or a run of like events. Its own time and position are those of the first. */
export interface Line extends LogPoint {
  type: EventType;
  /** The service that decided or saw it. */
  by: string;
  /** The first few of the entities that it is about. */
  entities: EntityKey[];
  /** Of a run on one entity, the last event; of a run over many servers, the first. */
  text: string;
  count: number;
  last: LogPoint;
  /** Counts the uses of the subject's name, from 1. */
  life: number;
  /** The server was Allocated when this happened to it. */
  match?: true;
  evidence?: Evidence;
  /** For a verdict that rests on another node or another UID, and not on addresses: where the server had been. */
  movedFrom?: MovedFrom;
  /** The brake was on at this suspicion or verdict. */
  braked?: true;
}

export interface Explanation {
  subject: EntityKey;
  /** Sentences, the most important first. */
  answer: string[];
  asOf: LogPoint;
  /** Where the history begins, if that is not the log's beginning. */
  snapshot?: LogPoint;
  timeline: Line[];
  /** Routine events that `all` would show. */
  omitted: number;
}
