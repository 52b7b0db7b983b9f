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

/**
 * The decisions that the migration service, and the live reads that the runtime, have yet to make in one state. Like
 * those services, it looks again only at what has changed.
 */
export class PendingWork {
  readonly #state: StateView;
  readonly #queues: { controller: Controller; keys: Set<EntityKey> }[];
  readonly #readDueMs = new Map<string, number>();
  readonly #changedNodes = new Set<string>();
  #nextRead: DueRead | undefined;

  constructor(state: StateView) {
    this.#state = state;
    this.#queues = migrationControllers.map((controller) => ({
      controller,
      keys: new Set(controller.subjects(state)),
    }));
    this.#recheckSuspectedNodes();
  }

  #recheckSuspectedNodes(): void {
    for (const name of this.#state.index(suspectsByNode).names()) this.#changedNodes.add(name);
  }

  /** Call it after each change to the state. */
  observe(change: Change): void {
    for (const { controller, keys } of this.#queues) {
      for (const key of controller.affectedBy(this.#state, change)) keys.add(key);
    }
    const { entity } = change.event;
    if (kindOf(entity) === "node") this.#changedNodes.add(nameOf(entity));
    if (entity === migrationPolicy.key) this.#recheckSuspectedNodes();
    for (const server of [change.before, change.after]) {
      if (server && "suspicion" in server && server.placement) this.#changedNodes.add(server.placement.nodeName);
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

  /** The live read of a node that is due first. */
  nextRead(): DueRead | undefined {
    if (this.#changedNodes.size === 0) return this.#nextRead;
    for (const name of this.#changedNodes) {
      const dueMs = nextReadMs(this.#state, name);
      if (dueMs === undefined) this.#readDueMs.delete(name);
      else this.#readDueMs.set(name, dueMs);
    }
    this.#changedNodes.clear();
    let next: DueRead | undefined;
    for (const [nodeName, dueMs] of this.#readDueMs) {
      if (!next || dueMs < next.dueMs) next = { nodeName, dueMs };
    }
    this.#nextRead = next;
    return next;
  }
}
