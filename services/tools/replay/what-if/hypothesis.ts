import type { GameServer } from "../../../../shared/domain/entities.ts";
import type { Event } from "../../../../shared/domain/events.ts";
import { type Change, evolve } from "../../../../shared/domain/evolve/evolve.ts";
import type { LogPoint } from "../../../../shared/domain/evolve/moment.ts";
import { asServer } from "../../../../shared/domain/game-server.ts";
import { BRAKE_KEY, type EntityKey, kindOf, nameOf } from "../../../../shared/domain/keys.ts";
import { migrationPolicy, suspectsByNode } from "../../../../shared/domain/migration.ts";
import { observeNodeRead } from "../../../../shared/domain/node-reads.ts";
import { isShadow, SHADOW_KEY } from "../../../../shared/domain/shadow.ts";
import { State } from "../../../../shared/domain/state.ts";
import type { FoldedCommit } from "../../../../shared/log/fold.ts";
import { migrationControllers } from "../../../migration/rules/migration.ts";
import { nodesWithSuspects } from "../aftermath.ts";
import { Agenda, eventsOf } from "./agenda.ts";
import type { Difference } from "./fates.ts";
import { Forks } from "./forks.ts";
import { Hindsight } from "./hindsight.ts";
import type { Overrides } from "./policies.ts";

/** Where the replay keeps a server that Agones ended, once another has taken its name. */
const asideKey = ({ key, uid }: Pick<GameServer, "key" | "uid">): EntityKey => `${key}#${uid}`;

/** The nodes and servers as they would be under other settings: the recorded facts, with decisions made afresh. */
export class Hypothesis {
  readonly overrides: Overrides;
  readonly forks = new Forks();
  assumedReads = 0;
  /** Of a shadow's log. */
  hindsight: Hindsight | undefined;
  readonly #state: State;
  readonly #agenda: Agenda;
  /** The recording's servers as of the commit in hand. Its own fold is a whole record ahead. */
  readonly #recorded = new Map<EntityKey, GameServer>();
  #at: LogPoint;

  constructor(base: State, overrides: Overrides) {
    this.overrides = overrides;
    this.#at = { position: base.position, timeMs: base.timeMs };
    this.#state = new State(base.logId);
    for (const node of base.all("node")) this.#state.put(node.key, node);
    for (const server of base.all("gs")) {
      this.#state.put(server.key, server);
      this.#recorded.set(server.key, server);
    }
    this.#state.put(BRAKE_KEY, base.entity(BRAKE_KEY));
    const policy = base.get("policy", migrationPolicy.key);
    if (policy) this.#state.put(policy.key, { ...policy, settings: { ...policy.settings, ...overrides } });
    this.#agenda = new Agenda(this.#state);
    if (isShadow(base)) this.hindsight = new Hindsight();
  }

  differences(): Difference[] {
    return this.forks.differences((uid) => this.hindsight?.findingOn(uid).outcome === "unknown");
  }

  /** From here on, only servers that have parted already, or are suspected on either side, can differ. */
  takeNoNewCases(): void {
    const servers = [...this.#state.all("gs"), ...this.#recorded.values()];
    this.forks.limitTo(servers.filter(({ suspicion }) => suspicion));
  }

  /** The nodes of which more must be seen before a replayed fate is known. */
  unsettledNodes(): string[] {
    return [...nodesWithSuspects(this.#state), ...(this.hindsight?.awaitedNodes() ?? [])];
  }

  #apply(event: Event): Change {
    const change = evolve(this.#state, event, this.#at);
    this.#agenda.note(change);
    return change;
  }

  #decide(events: Event[]): void {
    for (const event of events) {
      const change = this.#apply(event);
      const before = asServer(change.before);
      const after = asServer(change.after);
      if (!before) continue;
      const step = { event, before, after, timeMs: this.#at.timeMs };
      this.forks.replayed(step, this.#recorded.get(before.key));
      this.hindsight?.decided(step);
    }
  }

  /** Lets the migration rules say all that they have to say. */
  settle(): void {
    const next = () => this.#agenda.nextDecision(this.#at.timeMs);
    for (let events = next(); events; events = next()) this.#decide(events);
  }

  /** Reads a node as last logged. As in a runtime, a read that is not due leaves no trace. */
  #read(nodeName: string, readMs: number): void {
    const seen = this.#state.nodeNamed(nodeName);
    if (seen) for (const event of eventsOf(this.#state, observeNodeRead, { seen, readMs }, readMs)) this.#apply(event);
  }

  /** Makes the reads that fall due before `untilMs`. */
  assumeReads(untilMs: number, isDeciding: boolean): void {
    for (let read = this.#agenda.nextRead(); read; read = this.#agenda.nextRead()) {
      const timeMs = Math.max(read.dueMs, this.#at.timeMs);
      if (timeMs >= untilMs) return;
      this.#at = { ...this.#at, timeMs };
      this.assumedReads++;
      for (const server of this.#state.index(suspectsByNode).of(read.nodeName).values()) this.forks.assumeRead(server);
      this.#read(read.nodeName, timeMs);
      if (isDeciding) this.settle();
    }
  }

  follow({ commit, counted, changes }: FoldedCommit, at: LogPoint): void {
    this.#at = at;
    if (!counted) return;
    const controller = migrationControllers.find(({ rule }) => rule.name === commit.rule);
    // The recorded service looked at this subject now, so this one does too, and is exactly as quick.
    if (controller && typeof commit.input === "string") {
      this.#decide(eventsOf(this.#state, controller.rule, commit.input, commit.now));
    }
    for (const change of changes) {
      const { event } = change;
      if (event.entity === SHADOW_KEY) this.hindsight ??= new Hindsight();
      if (this.hindsight) this.#followShadow(this.hindsight, change);
      if (kindOf(event.entity) === "gs") this.#followServer(change, controller !== undefined);
      else if (event.type === "NodeRead") this.#read(nameOf(event.entity), event.readMs);
      else if (kindOf(event.entity) === "node") this.#apply(event);
      else if (event.type === "PolicySet" && event.entity === migrationPolicy.key) {
        this.#apply({ ...event, settings: { ...event.settings, ...this.overrides } });
      }
    }
  }

  #followShadow(hindsight: Hindsight, change: Change): void {
    const { event, before, after } = change;
    if (kindOf(event.entity) !== "node") hindsight.serverChanged(change, this.#at.timeMs);
    else for (const server of hindsight.nodeChanged(change, this.#at.timeMs)) this.#dismiss(server);
    // It was taken for a migration, and was something that no policy would have spared it.
    if (event.type === "EndingExplained" && event.reason !== "NodeMigration" && this.forks.withdraw(event.uid)) {
      this.#dismiss({ key: event.entity, uid: event.uid });
    }
    const namesake = after && !before ? this.#state.server(event.entity) : undefined;
    if (namesake && this.forks.has(namesake)) this.#place(asideKey(namesake), { ...namesake, key: asideKey(namesake) });
  }

  #dismiss(server: Pick<GameServer, "key" | "uid">): void {
    for (const key of [server.key, asideKey(server)]) {
      if (this.#state.server(key)?.uid === server.uid) this.#place(key, undefined);
    }
  }

  #place(entity: EntityKey, after: GameServer | undefined): void {
    this.#share({ event: { type: "GameServerDeleted", entity }, before: undefined, after }, this.#state.server(entity));
  }

  #followServer(change: Change, isVerdict: boolean): void {
    const { event } = change;
    const before = asServer(change.before);
    const after = asServer(change.after);
    const twin = this.#state.server(event.entity);
    if (after) this.#recorded.set(event.entity, after);
    else this.#recorded.delete(event.entity);
    if (after && after.uid !== before?.uid) {
      this.forks.created(after);
      this.#share(change, twin);
    } else if (before) {
      this.forks.recorded({ event, before, after, timeMs: this.#at.timeMs }, twin);
      // Once a verdict has parted them, nothing that was recorded of the server would have happened.
      if (isVerdict || this.forks.has(before)) return;
      if (twin === before) this.#share(change, twin);
      else this.#apply(event);
    }
  }

  /** Most servers are never suspected, and cost no second fold. */
  #share(change: Change, twin: GameServer | undefined): void {
    this.#state.put(change.event.entity, change.after);
    this.#agenda.note({ ...change, before: twin });
  }
}
