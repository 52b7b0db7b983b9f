import type { GameServer } from "../../../../shared/domain/entities.ts";
import type { Event } from "../../../../shared/domain/events.ts";
import { type Change, evolve } from "../../../../shared/domain/evolve/evolve.ts";
import type { LogPoint } from "../../../../shared/domain/evolve/resource.ts";
import { asServer } from "../../../../shared/domain/game-server.ts";
import { BRAKE_KEY, type EntityKey, kindOf, nameOf } from "../../../../shared/domain/keys.ts";
import { matchEndedIn } from "../../../../shared/domain/matches.ts";
import { migrationPolicy, suspectsByNode } from "../../../../shared/domain/migration.ts";
import { observeNodeRead } from "../../../../shared/domain/node-reads.ts";
import { State, type StateView } from "../../../../shared/domain/state.ts";
import { isShadow, SHADOW_KEY } from "../../../../shared/domain/takeover.ts";
import type { FoldedCommit } from "../../../../shared/log/fold.ts";
import { migrationControllers } from "../../../migration/rules/migration.ts";
import { nodesWithSuspects } from "../incidents.ts";
import { Divergences, type ServerDifference } from "./divergences.ts";
import { eventsOf, PendingWork } from "./pending-work.ts";
import type { Overrides } from "./policies.ts";
import { ShadowEvidence } from "./shadow-evidence.ts";

/** Where the replay keeps a server that Agones ended, once another has taken its name. */
const parkedKey = ({ key, uid }: Pick<GameServer, "key" | "uid">): EntityKey => `${key}#${uid}`;

/** The nodes and servers as they would be under other settings: the recorded facts, with decisions made afresh. */
export class PolicyReplay {
  readonly overrides: Overrides;
  readonly divergences = new Divergences();
  assumedReads = 0;
  /** Only a shadow's log has this. */
  shadowEvidence: ShadowEvidence | undefined;
  readonly #state: State;
  readonly #recordedState: StateView;
  readonly #pending: PendingWork;
  /** The recording's servers as of the current commit. The recording's own state is a whole record ahead. */
  readonly #recordedServers = new Map<EntityKey, GameServer>();
  #at: LogPoint;

  constructor(base: State, overrides: Overrides) {
    this.overrides = overrides;
    this.#recordedState = base;
    this.#at = { position: base.position, timeMs: base.timeMs };
    this.#state = new State(base.logId);
    for (const node of base.all("node")) this.#state.put(node.key, node);
    for (const server of base.all("gs")) {
      this.#state.put(server.key, server);
      this.#recordedServers.set(server.key, server);
    }
    this.#state.put(BRAKE_KEY, base.entity(BRAKE_KEY));
    const policy = base.get("policy", migrationPolicy.key);
    if (policy) this.#state.put(policy.key, { ...policy, settings: { ...policy.settings, ...overrides } });
    this.#pending = new PendingWork(this.#state);
    if (isShadow(base)) this.shadowEvidence = new ShadowEvidence();
  }

  differences(): ServerDifference[] {
    return this.divergences.differences((uid) => this.shadowEvidence?.assess(uid).outcome === "unknown");
  }

  /** From here on, only servers that have diverged already, or are suspected on either side, can differ. */
  ignoreLaterSuspicions(): void {
    const servers = [...this.#state.all("gs"), ...this.#recordedServers.values()];
    this.divergences.limitTo(servers.filter(({ suspicion }) => suspicion));
  }

  /** The nodes of which more must be seen before a replayed outcome is known. */
  unsettledNodes(): string[] {
    return [...nodesWithSuspects(this.#state), ...(this.shadowEvidence?.awaitedNodes() ?? [])];
  }

  #apply(event: Event): Change {
    const change = evolve(this.#state, event, this.#at);
    this.#pending.observe(change);
    return change;
  }

  #applyDecision(events: Event[]): void {
    for (const event of events) {
      const change = this.#apply(event);
      const before = asServer(change.before);
      const after = asServer(change.after);
      if (!before) continue;
      const serverChange = { event, before, after, timeMs: this.#at.timeMs };
      this.divergences.observeReplayed(serverChange, this.#recordedServers.get(before.key));
      this.shadowEvidence?.observeDecision(serverChange);
    }
  }

  /** Runs the migration rules until they have nothing left to decide. */
  decideAll(): void {
    const next = () => this.#pending.nextDecision(this.#at.timeMs);
    for (let events = next(); events; events = next()) this.#applyDecision(events);
  }

  /** Reads a node as last logged. As in a runtime, a read that is not due leaves no trace. */
  #readNode(nodeName: string, readMs: number): void {
    const seen = this.#state.nodeNamed(nodeName);
    if (!seen) return;
    for (const event of eventsOf(this.#state, observeNodeRead, { seen, readMs }, readMs)) this.#apply(event);
  }

  /** Makes the reads that fall due before `untilMs`. */
  assumeReads(untilMs: number, isServiceUp: boolean): void {
    for (let read = this.#pending.nextRead(); read; read = this.#pending.nextRead()) {
      const timeMs = Math.max(read.dueMs, this.#at.timeMs);
      if (timeMs >= untilMs) return;
      this.#at = { ...this.#at, timeMs };
      this.assumedReads++;
      const suspects = this.#state.index(suspectsByNode).of(read.nodeName);
      for (const server of suspects.values()) this.divergences.countAssumedRead(server);
      this.#readNode(read.nodeName, timeMs);
      if (isServiceUp) this.decideAll();
    }
  }

  /** Takes a recorded commit. Its facts are applied, and its migration decisions are made afresh. */
  follow({ commit, counted, changes }: FoldedCommit, at: LogPoint): void {
    this.#at = at;
    if (!counted) return;
    const controller = migrationControllers.find(({ rule }) => rule.name === commit.rule);
    // The recorded service looked at this subject now, so this one does too, and is exactly as quick.
    if (controller && typeof commit.input === "string") {
      this.#applyDecision(eventsOf(this.#state, controller.rule, commit.input, commit.now));
    }
    for (const change of changes) {
      const { event } = change;
      if (event.entity === SHADOW_KEY) this.shadowEvidence ??= new ShadowEvidence();
      if (this.shadowEvidence) this.#followShadow(this.shadowEvidence, change);
      if (kindOf(event.entity) === "gs") this.#followServer(change, controller !== undefined);
      else if (event.type === "NodeRead") this.#readNode(nameOf(event.entity), event.readMs);
      else if (kindOf(event.entity) === "node") this.#apply(event);
      else if (event.type === "PolicySet" && event.entity === migrationPolicy.key) {
        this.#apply({ ...event, settings: { ...event.settings, ...this.overrides } });
      }
    }
  }

  #followShadow(shadowEvidence: ShadowEvidence, change: Change): void {
    const { event, before, after } = change;
    if (kindOf(event.entity) === "node") {
      for (const server of shadowEvidence.observeNode(change, this.#at.timeMs)) this.#removeServer(server);
    } else {
      shadowEvidence.observeServer(change, this.#at.timeMs);
    }
    // The ending was taken for a migration, but had a cause from which no policy would have saved the server.
    if (event.type === "EndingExplained" && event.reason !== "NodeMigration" && this.divergences.withdraw(event.uid)) {
      this.#removeServer({ key: event.entity, uid: event.uid });
    }
    const sameName = after && !before ? this.#state.server(event.entity) : undefined;
    if (sameName && this.divergences.has(sameName)) {
      const key = parkedKey(sameName);
      this.#putServer(key, { ...sameName, key });
    }
  }

  #removeServer(server: Pick<GameServer, "key" | "uid">): void {
    for (const key of [server.key, parkedKey(server)]) {
      if (this.#state.server(key)?.uid === server.uid) this.#putServer(key, undefined);
    }
  }

  /** Sets or removes a server that no recorded event accounts for. The event only tells the pending work its key. */
  #putServer(entity: EntityKey, after: GameServer | undefined): void {
    this.#copyChange(
      { event: { type: "GameServerDeleted", entity }, before: undefined, after },
      this.#state.server(entity),
    );
  }

  #followServer(change: Change, isMigrationDecision: boolean): void {
    const { event } = change;
    const before = asServer(change.before);
    const after = asServer(change.after);
    const inReplay = this.#state.server(event.entity);
    if (after) this.#recordedServers.set(event.entity, after);
    else this.#recordedServers.delete(event.entity);
    if (after && after.uid !== before?.uid) {
      this.divergences.observeCreated(after);
      this.#copyChange(change, inReplay);
    } else if (before) {
      const { timeMs } = this.#at;
      const ended = matchEndedIn(this.#recordedState, change, timeMs);
      this.divergences.observeRecorded({ event, before, after, timeMs }, ended, inReplay);
      // Once a verdict has made the two sides diverge, nothing that was recorded of the server would have happened.
      if (isMigrationDecision || this.divergences.has(before)) return;
      if (inReplay === before) this.#copyChange(change, inReplay);
      else this.#apply(event);
    }
  }

  /** Takes the result of a recorded change as it is. Most servers are never suspected, and so need no second fold. */
  #copyChange(change: Change, inReplay: GameServer | undefined): void {
    this.#state.put(change.event.entity, change.after);
    this.#pending.observe({ ...change, before: inReplay });
  }
}
