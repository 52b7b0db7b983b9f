// Writes fleets into a console history: their sizes, their requests and their rollouts.
import type { FleetHistory } from "../../../../shared/console/history.ts";
import type { Fleet, GameServer, GameServerSet } from "../../../../shared/domain/entities.ts";
import type { Event } from "../../../../shared/domain/events.ts";
import type { Change } from "../../../../shared/domain/evolve/evolve.ts";
import { asServer, fleetOf } from "../../../../shared/domain/game-server.ts";
import { type EntityKey, nameOf, namespaceOf } from "../../../../shared/domain/keys.ts";
import { fleetServingIn } from "../../../../shared/domain/requests.ts";
import { recordAllocation, recordMisses } from "./demand-recorder.ts";
import { kindOfMark, phaseOf } from "./history-entries.ts";
import type { HistoryWriter, MarkOrigin } from "./history-writer.ts";
import { BYTES } from "./memory-limit.ts";
import { RolloutRecorder } from "./rollout-recorder.ts";

/** A fleet's history, and how many of its servers are Ready and Allocated as of the last change. */
interface CountedFleet {
  history: FleetHistory;
  ready: number;
  allocated: number;
  rollouts: RolloutRecorder;
}

export class FleetRecorder {
  readonly #writer: HistoryWriter;
  readonly #fleets = new Map<EntityKey, CountedFleet>();
  readonly #changedFleets = new Set<EntityKey>();
  readonly #changedRollouts = new Set<EntityKey>();

  constructor(writer: HistoryWriter) {
    this.#writer = writer;
  }

  /** For a fleet of the base state. */
  addExisting(key: EntityKey): void {
    this.#changedFleets.add(key);
    this.#changedRollouts.add(key);
  }

  addChange({ event, after }: Change, origin: MarkOrigin): void {
    const writer = this.#writer;
    if (event.type === "UnmetDemandCounted") {
      const { history } = this.#fleet(event.entity);
      writer.addedBytes += recordMisses(history, event, after as Fleet | undefined, writer.state.timeMs);
    } else {
      this.#changedFleets.add(event.entity);
      this.#addRolloutChange(event.entity, event, origin);
    }
  }

  addSetChange({ event, before, after }: Change, origin: MarkOrigin): void {
    const owner = ((after ?? before) as GameServerSet | undefined)?.owner;
    if (owner) this.#addRolloutChange(owner.key, event, origin);
  }

  addServerChange(change: Change): void {
    const writer = this.#writer;
    const serving = fleetServingIn(change);
    if (serving) writer.addedBytes += recordAllocation(this.#fleet(serving).history, writer.state.timeMs);
    const before = asServer(change.before);
    this.count(before, -1);
    this.count(asServer(change.after), 1);
    const fleet = before && fleetOf(before);
    if (fleet && this.#fleets.get(fleet)?.rollouts.isUnderWay) this.#changedRollouts.add(fleet);
  }

  /** The fleet is found by label and not by owner, since a log of shadow mode has servers without their sets. */
  count(server: GameServer | undefined, delta: 1 | -1): void {
    const phase = phaseOf(server);
    if (!server || (phase !== "Ready" && phase !== "Allocated")) return;
    const key = fleetOf(server);
    if (!key) return;
    const fleet = this.#fleet(key);
    if (phase === "Ready") fleet.ready += delta;
    else fleet.allocated += delta;
    this.#changedFleets.add(key);
  }

  /** Call it after each record. */
  addSteps(): void {
    const writer = this.#writer;
    const { state } = writer;
    for (const key of this.#changedFleets) {
      const { history, ready, allocated } = this.#fleet(key);
      const fleet = state.fleet(key);
      writer.addStep(history.steps, ready, allocated, fleet?.desiredReplicas ?? null);
      if (fleet) writer.addStep(history.phases, fleet.deletionMs === undefined ? "Present" : "Deleting");
      else if (history.phases.length > 0) writer.addStep(history.phases, "Deleted");
    }
    this.#changedFleets.clear();
    for (const key of this.#changedRollouts) {
      if (this.#fleet(key).rollouts.update(state, state.fleet(key))) writer.addedBytes += BYTES.rollout;
    }
    this.#changedRollouts.clear();
  }

  #addRolloutChange(fleet: EntityKey, event: Event, origin: MarkOrigin): void {
    this.#changedRollouts.add(fleet);
    const kind = kindOfMark(event);
    if (kind) this.#fleet(fleet).history.marks.push(this.#writer.createMark(event, kind, origin));
  }

  #fleet(key: EntityKey): CountedFleet {
    let fleet = this.#fleets.get(key);
    if (!fleet) {
      const history = {
        name: nameOf(key),
        namespace: namespaceOf(key),
        steps: [],
        phases: [],
        rollouts: [],
        allocations: [],
        misses: [],
        marks: [],
      };
      fleet = { history, ready: 0, allocated: 0, rollouts: new RolloutRecorder(history) };
      this.#fleets.set(key, fleet);
      this.#writer.history.fleets.push(history);
    }
    return fleet;
  }
}
