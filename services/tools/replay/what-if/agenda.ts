import type { Event } from "../../../../shared/domain/events.ts";
import type { Change } from "../../../../shared/domain/evolve/evolve.ts";
import { type EntityKey, kindOf, nameOf } from "../../../../shared/domain/keys.ts";
import { migrationPolicy, suspectsByNode } from "../../../../shared/domain/migration.ts";
import { nextReadMs } from "../../../../shared/domain/node-reads.ts";
import type { Controller, Rule } from "../../../../shared/domain/rule.ts";
import { dryRun } from "../../../../shared/domain/rule.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { migrationControllers } from "../../../migration/rules/migration.ts";

export interface DueRead {
  nodeName: string;
  dueMs: number;
}

export const eventsOf = <Input, Result>(state: StateView, rule: Rule<Input, Result>, input: Input, now: number) =>
  dryRun(state, rule, input, now).events;

/** What the migration service and the runtime have yet to do about one state. It looks only at what has changed. */
export class Agenda {
  readonly #state: StateView;
  readonly #queues: { controller: Controller; keys: Set<EntityKey> }[];
  readonly #dueMs = new Map<string, number>();
  readonly #touchedNodes = new Set<string>();
  #nextRead: DueRead | undefined;

  constructor(state: StateView) {
    this.#state = state;
    this.#queues = migrationControllers.map((controller) => ({
      controller,
      keys: new Set(controller.subjects(state)),
    }));
    this.#touchSuspectedNodes();
  }

  #touchSuspectedNodes(): void {
    for (const name of this.#state.index(suspectsByNode).names()) this.#touchedNodes.add(name);
  }

  note(change: Change): void {
    for (const { controller, keys } of this.#queues) {
      for (const key of controller.affectedBy(this.#state, change)) keys.add(key);
    }
    const { entity } = change.event;
    if (kindOf(entity) === "node") this.#touchedNodes.add(nameOf(entity));
    if (entity === migrationPolicy.key) this.#touchSuspectedNodes();
    for (const side of [change.before, change.after]) {
      if (side && "suspicion" in side && side.placement) this.#touchedNodes.add(side.placement.nodeName);
    }
  }

  /** The events of the next decision that the rules would make. It stays next until they are applied. */
  nextDecision(now: number): Event[] | undefined {
    for (const { controller, keys } of this.#queues) {
      for (const key of keys) {
        const events = eventsOf(this.#state, controller.rule, key, now);
        if (events.length > 0) return events;
        keys.delete(key);
      }
    }
    return undefined;
  }

  nextRead(): DueRead | undefined {
    if (this.#touchedNodes.size === 0) return this.#nextRead;
    for (const name of this.#touchedNodes) {
      const dueMs = nextReadMs(this.#state, name);
      if (dueMs === undefined) this.#dueMs.delete(name);
      else this.#dueMs.set(name, dueMs);
    }
    this.#touchedNodes.clear();
    let next: DueRead | undefined;
    for (const [nodeName, dueMs] of this.#dueMs) if (!next || dueMs < next.dueMs) next = { nodeName, dueMs };
    this.#nextRead = next;
    return next;
  }
}
