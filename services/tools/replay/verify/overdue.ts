import type { EventType } from "../../../../shared/domain/events.ts";
import { type EntityKey, nodeKey } from "../../../../shared/domain/keys.ts";
import { suspectsByNode } from "../../../../shared/domain/migration.ts";
import { nextReadMs } from "../../../../shared/domain/node-reads.ts";
import type { Controller } from "../../../../shared/domain/rule.ts";
import { dryRun } from "../../../../shared/domain/rule.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { isShadow } from "../../../../shared/domain/takeover.ts";
import { changesOf, type FoldedRecord } from "../../../../shared/log/fold.ts";
import { canaryController } from "../../../fleet/rules/canary.ts";
import { migrationControllers } from "../../../migration/rules/migration.ts";

/** A running service takes milliseconds. This leaves room for its restart. */
const OVERDUE_AFTER_MS = 10_000;

const WATCHED = [...migrationControllers, canaryController];

export interface OverdueDecision {
  entity: EntityKey;
  /** What was due. */
  type: EventType;
  /** The position and time at which it became due. */
  position: number;
  time: string;
  seconds: number;
  /** It was logged `late`, it `lapsed` because its reason went away first, or it was still `missing` at the end. */
  outcome: "late" | "lapsed" | "missing";
}

interface DueDecision {
  type: EventType;
  position: number;
  sinceMs: number;
}

/** Watches for decisions on migrations and canaries that the rules called for and that nobody logged in time. */
export class OverdueWatch {
  readonly #due = new Map<EntityKey, DueDecision>();
  readonly #report: (overdue: OverdueDecision) => void;

  constructor(base: StateView, report: (overdue: OverdueDecision) => void) {
    this.#report = report;
    for (const controller of WATCHED) {
      for (const key of controller.subjects(base)) this.#checkSubject(base, controller, key);
    }
  }

  /** Call it after the record has been folded into `state`. */
  observe(state: StateView, record: FoldedRecord): void {
    const changes = changesOf(record);
    for (const { event } of changes) {
      if (this.#due.get(event.entity)?.type === event.type) this.#close(event.entity, state.timeMs, "late");
    }
    for (const controller of WATCHED) {
      const keys = new Set(changes.flatMap((change) => [...controller.affectedBy(state, change)]));
      for (const key of keys) this.#checkSubject(state, controller, key);
    }
  }

  finish(state: StateView, endMs: number): void {
    for (const name of state.index(suspectsByNode).names()) {
      const sinceMs = nextReadMs(state, name);
      if (sinceMs !== undefined) this.#due.set(nodeKey(name), { type: "NodeRead", position: state.position, sinceMs });
    }
    for (const key of this.#due.keys()) this.#close(key, endMs, "missing");
  }

  #checkSubject(state: StateView, { rule }: Controller, key: EntityKey): void {
    // None of these rules runs beside Agones.
    if (isShadow(state)) return;
    const [event] = dryRun(state, rule, key, state.timeMs).events;
    if (this.#due.get(key)?.type === event?.type) return;
    this.#close(key, state.timeMs, "lapsed");
    if (event) this.#due.set(key, { type: event.type, position: state.position, sinceMs: state.timeMs });
  }

  /** Stops waiting for a decision, and reports it if the wait was too long. */
  #close(entity: EntityKey, nowMs: number, outcome: OverdueDecision["outcome"]): void {
    const due = this.#due.get(entity);
    this.#due.delete(entity);
    if (!due || nowMs - due.sinceMs <= OVERDUE_AFTER_MS) return;
    const { type, position, sinceMs } = due;
    const seconds = Math.round((nowMs - sinceMs) / 1000);
    this.#report({ entity, type, position, time: new Date(sinceMs).toISOString(), seconds, outcome });
  }
}
