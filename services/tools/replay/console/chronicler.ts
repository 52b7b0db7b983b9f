import type { Mark } from "../../../../shared/console/contract.ts";
import type { ConsoleHistory, FleetHistory, Life, NodeHistory, Step } from "../../../../shared/console/history.ts";
import { bestAddress } from "../../../../shared/domain/addresses.ts";
import { describeEvent } from "../../../../shared/domain/describe-event.ts";
import { describeCondition } from "../../../../shared/domain/describe-evidence.ts";
import type { GameServer, Node } from "../../../../shared/domain/entities.ts";
import type { EventOf } from "../../../../shared/domain/events.ts";
import type { Change } from "../../../../shared/domain/evolve/evolve.ts";
import { fleetOf, holdsMatch, isLive } from "../../../../shared/domain/game-server.ts";
import { BRAKE_KEY, type EntityKey, kindOf, nameOf, namespaceOf, serverKey } from "../../../../shared/domain/keys.ts";
import { migrationPolicy } from "../../../../shared/domain/migration.ts";
import { isShadow } from "../../../../shared/domain/shadow.ts";
import type { State } from "../../../../shared/domain/state.ts";
import { foldRecord } from "../../../../shared/log/fold.ts";
import type { LogRecord } from "../../../../shared/log/record.ts";
import { mapValues, sameValue } from "../../../../shared/support/records.ts";
import { moveOf } from "../aftermath.ts";
import { BYTES, clipped, forgetBefore, textBytes, weigh } from "./bounds.ts";
import { noteKey, noteLabels, notePorts, phaseOf } from "./lives.ts";
import { kindOfEnding, kindOfMark } from "./marks.ts";

const MOST_BYTES = 256 * 2 ** 20;

/** Folds records into a state of its own, and keeps a chronicle of what they did. */
export class Chronicler {
  readonly state: State;
  readonly chronicle: ConsoleHistory;
  readonly #namespace: string | undefined;
  readonly #mostBytes: number;
  readonly #lives = new Map<EntityKey, Life>();
  readonly #nodes = new Map<string, NodeHistory>();
  readonly #fleets = new Map<EntityKey, { history: FleetHistory; ready: number; allocated: number }>();
  readonly #changedFleets = new Set<EntityKey>();
  #unweighed = 0;

  constructor(base: State, { namespace, mostBytes = MOST_BYTES }: { namespace?: string; mostBytes?: number } = {}) {
    [this.state, this.#namespace, this.#mostBytes] = [base, namespace, mostBytes];
    const lists = { lives: [], nodes: [], fleets: [], policies: [], brakes: [], marks: [], forwarded: [] };
    this.chronicle = { startMs: base.timeMs, endMs: base.timeMs, older: false, cut: false, shadow: false, ...lists };
    for (const node of base.all("node")) this.#followNode(node.name, node);
    const servers = [...base.all("gs")].filter(({ key }) => this.#covers(key));
    for (const server of servers.sort((a, b) => a.createdMs - b.createdMs)) {
      const first = this.#followServer(undefined, server)?.steps[0];
      if (first) first[0] = first[1] === server.state ? server.stateSinceMs : base.timeMs;
    }
    for (const { key } of base.all("fleet")) if (this.#covers(key)) this.#changedFleets.add(key);
    for (const { key, handout, forwardedTo } of base.all("key")) {
      if (this.#covers(key)) this.#followKey(key, handout && serverKey(namespaceOf(key), handout.name), forwardedTo);
    }
    if (base.position > 0) this.#followTotals();
  }

  add(record: LogRecord): void {
    const { position, timeMs, commits } = foldRecord(this.state, record);
    if (position === 1) this.chronicle.startMs = timeMs;
    this.reach(timeMs);
    let index = 0;
    for (const { commit, changes } of commits) {
      for (const change of changes) {
        const id = `${position}.${index++}`;
        if (this.#covers(change.event.entity)) this.#follow(change, id, commit.by);
      }
    }
    this.#followTotals();
    if (this.#unweighed > this.#mostBytes / 8) this.#keepBounds();
  }

  /** Says that nothing more happened up to then. */
  reach(timeMs: number): void {
    this.chronicle.endMs = Math.max(this.chronicle.endMs, timeMs);
    if (this.state.position === 0) this.chronicle.startMs = timeMs;
  }

  #covers(key: EntityKey): boolean {
    return this.#namespace === undefined || [this.#namespace, ""].includes(namespaceOf(key));
  }

  /** Adds a step if it changes anything. One of the same instant is replaced. */
  #step<Rest extends unknown[]>(steps: Step<Rest>[], ...values: Rest): void {
    const last = steps.at(-1);
    if (last && values.every((value, index) => sameValue(value, last[index + 1]))) return;
    if (last?.[0] === this.state.timeMs) steps.pop();
    steps.push([this.state.timeMs, ...values]);
    this.#unweighed += BYTES.step;
  }

  #follow(change: Change, id: string, by: string): void {
    const { event, before, after } = change;
    const { entity } = event;
    const markOf = (kind: Mark["kind"]): Mark => {
      this.#unweighed += BYTES.mark;
      const mark = { id, timeMs: this.state.timeMs, kind, text: clipped(describeEvent(event)), by };
      return "evidence" in event ? { ...mark, evidence: event.evidence } : mark;
    };
    const kind = kindOfMark(event);
    if (event.type === "EndingExplained") this.#explain(event);
    else if (kindOf(entity) === "gs") {
      const was = before as GameServer | undefined;
      const is = after as GameServer | undefined;
      const life = this.#followServer(was, is);
      if (!life || !was) return;
      const ends = isLive(was) && !(is && isLive(is));
      if (ends) {
        const { reason, message } = is?.ending ?? ("reason" in event ? event : { reason: "Deleted", message: "" });
        life.ending = { timeMs: this.state.timeMs, reason, message: clipped(message), match: holdsMatch(was) };
      }
      if (kind) this.#markServer(life, { ...markOf(kind), ...moveOf(event, was) }, ends ? was : undefined);
    } else if (kindOf(entity) === "node") {
      const history = this.#followNode(nameOf(entity), after as Node | undefined);
      if (kind && before !== after) history.marks.push(markOf(kind));
    } else if (kindOf(entity) === "fleet") this.#changedFleets.add(entity);
    else if (event.type === "AllocationKeyAnswered") this.#followKey(entity, event.server);
    else if (event.type === "AllocationKeyForwarded") this.#followKey(entity, undefined, event.cluster);
    else if (entity === BRAKE_KEY || entity === migrationPolicy.key) this.chronicle.marks.push(markOf(kind ?? "note"));
  }

  #markServer(life: Life, mark: Mark, ended: GameServer | undefined): void {
    life.marks ??= [];
    const last = life.marks.at(-1);
    // A verdict and the ending that it causes are one mark.
    const kept =
      ended && mark.kind === "verdict" && last?.kind === "verdict" && last.timeMs === mark.timeMs ? last : mark;
    if (kept === mark) life.marks.push(mark);
    if (!ended) return;
    kept.ended = holdsMatch(ended) ? "match" : "server";
    if (!this.chronicle.shadow || kept.evidence || !ended.placement) return;
    const { advertised, nodeName } = ended.placement;
    kept.stood = { advertised, nodeName, seen: this.#nodes.get(nodeName)?.steps.at(-1)?.[2] ?? [] };
  }

  /** Agones's reason can come after the server has been deleted, and overrules what a shadow inferred. */
  #explain(event: EventOf<"EndingExplained">): void {
    const { uid, reason, message } = event;
    const life = this.chronicle.lives.findLast((life) => life.uid === uid);
    const mark = life?.marks?.findLast(({ ended }) => ended);
    if (life?.ending) life.ending = { ...life.ending, reason, message };
    if (mark) Object.assign(mark, { kind: kindOfEnding(reason), text: describeEvent(event) });
  }

  #followNode(name: string, node: Node | undefined): NodeHistory {
    let history = this.#nodes.get(name);
    if (!history) {
      history = { name, steps: [], marks: [] };
      this.#nodes.set(name, history);
      this.chronicle.nodes.push(history);
    }
    const addresses = node?.addresses ?? [];
    this.#step(history.steps, node ? describeCondition(node) : null, addresses, bestAddress(addresses)?.address ?? "");
    return history;
  }

  #followServer(before: GameServer | undefined, after: GameServer | undefined): Life | undefined {
    if (before && after && before.uid !== after.uid) {
      this.#followServer(before, undefined);
      return this.#followServer(undefined, after);
    }
    const server = after ?? before;
    if (!server) return undefined;
    const life = this.#lives.get(server.key) ?? this.#begin(server);
    this.#count(before, -1);
    this.#count(after, 1);
    this.#step(life.steps, phaseOf(after), server.placement?.advertised.address ?? "");
    life.node = server.placement?.nodeName ?? server.pod?.nodeName ?? life.node;
    if (before?.suspicion !== after?.suspicion) this.#followSuspicion(life, after);
    if (!after) this.#lives.delete(server.key);
    else {
      if (isLive(after)) life.ending &&= undefined;
      if (before?.ports !== after.ports) notePorts(life, after);
      if (before?.labels !== after.labels) noteLabels(life, after);
      if (before?.annotations !== after.annotations) {
        life.annotations = mapValues(after.annotations, clipped);
        this.#unweighed += textBytes(life.annotations);
      }
    }
    return life;
  }

  #begin({ key, uid, name, namespace, labels, ending, stateSinceMs }: GameServer): Life {
    const life: Life = { uid, name, namespace, steps: [], labels, annotations: {} };
    if (ending) life.ending = { ...ending, timeMs: stateSinceMs, match: false };
    this.#lives.set(key, life);
    this.chronicle.lives.push(life);
    this.#unweighed += BYTES.life;
    return life;
  }

  #followSuspicion(life: Life, server: GameServer | undefined): void {
    const last = life.graces?.at(-1);
    let grace = last?.toMs === undefined ? last : undefined;
    if (!server?.suspicion) {
      if (grace) grace.toMs = this.state.timeMs;
      return;
    }
    const { sinceMs, deadlineMs, kind } = server.suspicion;
    if (!grace) {
      // One that the base state holds began before the chronicle did.
      grace = { fromMs: this.state.timeMs === this.chronicle.startMs ? sinceMs : this.state.timeMs, deadlines: [] };
      life.graces ??= [];
      life.graces.push(grace);
    }
    this.#step(grace.deadlines, deadlineMs, kind);
  }

  #followKey(key: EntityKey, server: EntityKey | undefined, cluster?: string): void {
    const text = decodeURIComponent(nameOf(key));
    const life = server === undefined ? undefined : this.#lives.get(server);
    if (life) noteKey(life, text);
    if (cluster !== undefined) this.chronicle.forwarded.push([this.state.timeMs, text, cluster]);
    this.#unweighed += BYTES.step;
  }

  #fleet(key: EntityKey) {
    let fleet = this.#fleets.get(key);
    if (!fleet) {
      fleet = {
        history: { name: nameOf(key), namespace: namespaceOf(key), steps: [], phases: [] },
        ready: 0,
        allocated: 0,
      };
      this.#fleets.set(key, fleet);
      this.chronicle.fleets.push(fleet.history);
    }
    return fleet;
  }

  /** By label and not by owner, since a log of shadow mode has servers without their sets. */
  #count(server: GameServer | undefined, step: 1 | -1): void {
    const phase = phaseOf(server);
    const key = server && (phase === "Ready" || phase === "Allocated") && fleetOf(server);
    if (!key) return;
    this.#fleet(key)[phase === "Ready" ? "ready" : "allocated"] += step;
    this.#changedFleets.add(key);
  }

  #followTotals(): void {
    const { state, chronicle } = this;
    for (const key of this.#changedFleets) {
      const { history, ready, allocated } = this.#fleet(key);
      const fleet = state.fleet(key);
      this.#step(history.steps, ready, allocated, fleet?.desiredReplicas ?? null);
      if (fleet) this.#step(history.phases, fleet.deletionMs === undefined ? "Present" : "Deleting");
      else if (history.phases.length > 0) this.#step(history.phases, "Deleted");
    }
    this.#changedFleets.clear();
    chronicle.shadow = isShadow(state);
    const policy = migrationPolicy.of(state);
    if (policy) this.#step(chronicle.policies, policy);
    this.#step(chronicle.brakes, state.get("brake", BRAKE_KEY)?.engaged ?? false);
  }

  #keepBounds(): void {
    const { chronicle } = this;
    const { startMs, endMs } = chronicle;
    this.#unweighed = 0;
    // The last quarter stays whatever it weighs: the servers that exist now cannot be dropped.
    for (let quarter = 1; quarter <= 3 && weigh(chronicle) > this.#mostBytes; quarter++) {
      forgetBefore(chronicle, Math.round(startMs + ((endMs - startMs) * quarter) / 4));
    }
  }
}
