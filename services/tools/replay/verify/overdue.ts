import type { EventType } from "../../../../shared/domain/events.ts";
import { type EntityKey, nodeKey } from "../../../../shared/domain/keys.ts";
import { suspectsByNode } from "../../../../shared/domain/migration.ts";
import { nextReadMs } from "../../../../shared/domain/node-reads.ts";
import type { Controller } from "../../../../shared/domain/rule.ts";
import { dryRun } from "../../../../shared/domain/rule.ts";
import { isShadow } from "../../../../shared/domain/shadow.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { changesOf, type FoldedRecord } from "../../../../shared/log/fold.ts";
import { migrationControllers } from "../../../migration/rules/migration.ts";

/** A running service takes milliseconds. This leaves room for its restart. */
export const OVERDUE_AFTER_MS = 10_000;

export interface Overdue {
  entity: EntityKey;
  /** What was due. */
  type: EventType;
  /** Since when. */
  position: number;
  time: string;
  seconds: number;
  /** Logged `late`; `lapsed`, because its reason went away first; or still `missing` at the end. */
  outcome: "late" | "lapsed" | "missing";
}

interface Owed {
  type: EventType;
  position: number;
  sinceMs: number;
}

/** Watches for migration decisions that the rules called for and that nobody logged in time. */
export class OverdueWatch {
  readonly #owed = new Map<EntityKey, Owed>();
  readonly #report: (overdue: Overdue) => void;

  constructor(base: StateView, report: (overdue: Overdue) => void) {
    this.#report = report;
    for (const controller of migrationControllers) {
      for (const key of controller.subjects(base)) this.#look(base, controller, key);
    }
  }

  /** `state` holds the record. */
  observe(state: StateView, record: FoldedRecord): void {
    const changes = changesOf(record);
    for (const { event } of changes) {
      if (this.#owed.get(event.entity)?.type === event.type) this.#settle(event.entity, state.timeMs, "late");
    }
    for (const controller of migrationControllers) {
      const keys = new Set(changes.flatMap((change) => [...controller.affectedBy(state, change)]));
      for (const key of keys) this.#look(state, controller, key);
    }
  }

  finish(state: StateView, endMs: number): void {
    for (const name of state.index(suspectsByNode).names()) {
      const sinceMs = nextReadMs(state, name);
      if (sinceMs !== undefined) this.#owed.set(nodeKey(name), { type: "NodeRead", position: state.position, sinceMs });
    }
    for (const key of this.#owed.keys()) this.#settle(key, endMs, "missing");
  }

  #look(state: StateView, { rule }: Controller, key: EntityKey): void {
    // No migration service runs beside Agones.
    if (isShadow(state)) return;
    const [due] = dryRun(state, rule, key, state.timeMs).events;
    if (this.#owed.get(key)?.type === due?.type) return;
    this.#settle(key, state.timeMs, "lapsed");
    if (due) this.#owed.set(key, { type: due.type, position: state.position, sinceMs: state.timeMs });
  }

  #settle(entity: EntityKey, nowMs: number, outcome: Overdue["outcome"]): void {
    const owed = this.#owed.get(entity);
    this.#owed.delete(entity);
    if (!owed || nowMs - owed.sinceMs <= OVERDUE_AFTER_MS) return;
    const { type, position, sinceMs } = owed;
    const seconds = Math.round((nowMs - sinceMs) / 1000);
    this.#report({ entity, type, position, time: new Date(sinceMs).toISOString(), seconds, outcome });
  }
}
