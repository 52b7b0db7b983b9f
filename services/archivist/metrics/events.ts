import type { GameServer, ServerState } from "../../../shared/domain/entities.ts";
import { type Event, isServerEvent } from "../../../shared/domain/events.ts";
import { holdsMatch } from "../../../shared/domain/game-server.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { FoldedCommit, FoldedRecord } from "../../../shared/log/fold.ts";
import type { MetricFamilies } from "../../../shared/service/metrics.ts";
import type { FleetSeries } from "./fleet-series.ts";
import { FLEET_LABEL_NAMES, type FleetLabels, fleetLabelsOf, SERVER_STATES } from "./servers.ts";

const STATE_DURATION_BUCKETS = Array.from({ length: 15 }, (_, power) => 2 ** power);
/** These start at 0, since a series that first appears at 1 shows no increase. Any other cause is counted too. */
const USUAL_CAUSES = ["GameCrashed", "HealthCheckFailed", "NodeMigration", "PodDeleted", "PodFailed"];

/** Counts what the log's records say has happened. */
export class EventCounters {
  readonly #transitions;
  readonly #allocations;
  readonly #stateDuration;
  readonly #allocationAttempts;
  readonly #unhealthy;
  readonly #migration: Partial<Record<Event["type"], { inc(): void }>>;
  readonly #commits;
  readonly #voidCommits;
  readonly #fleets: FleetSeries;

  constructor(families: MetricFamilies, fleets: FleetSeries) {
    this.#fleets = fleets;
    fleets.register({ add: (labels) => this.#addFleet(labels), remove: (labels) => this.#removeFleet(labels) });
    const stateLabelNames = ["type", ...FLEET_LABEL_NAMES] as const;
    this.#transitions = families.counter(
      "agones_gameservers_total",
      "Servers that entered each state.",
      stateLabelNames,
    );
    this.#allocations = families.counter(
      "agones_gameservers_allocations_total",
      "Servers that became Allocated, by any route.",
      FLEET_LABEL_NAMES,
    );
    this.#stateDuration = families.histogram(
      "agones_gameserver_state_duration",
      "Seconds that a server spent in the state it left.",
      STATE_DURATION_BUCKETS,
      stateLabelNames,
    );
    this.#allocationAttempts = families.histogram(
      "agones_gameserver_allocations_retry_total",
      "Tries that a successful allocation took.",
      [1, 2, 3, 4, 5],
      ["status"],
    );
    this.#unhealthy = families.counter("matchyard_unhealthy_total", "Servers marked Unhealthy.", ["cause", "in_match"]);
    for (const cause of USUAL_CAUSES) {
      for (const inMatch of ["false", "true"]) this.#unhealthy.inc({ cause, in_match: inMatch }, 0);
    }
    this.#migration = {
      MigrationSuspected: families.counter("matchyard_migration_suspicions_total", "Suspicions raised."),
      MigrationCleared: families.counter("matchyard_migration_clearings_total", "Suspicions cleared."),
      MigrationConfirmed: families.counter("matchyard_migration_confirmations_total", "Migrations confirmed."),
    };
    this.#commits = families.counter("matchyard_commits_total", "Commits logged, void or not.", ["writer"]);
    this.#voidCommits = families.counter("matchyard_void_commits_total", "Commits that lost a race.", ["writer"]);
  }

  observe(state: StateView, { commits, timeMs }: FoldedRecord): void {
    // A record has one writer.
    const writer = commits[0]?.commit.by;
    if (writer === undefined) return;
    let voidCount = 0;
    for (const folded of commits) {
      if (folded.counted) this.#observeCommit(state, folded, timeMs);
      else voidCount += 1;
    }
    this.#commits.inc({ writer }, commits.length);
    this.#voidCommits.inc({ writer }, voidCount);
  }

  #addFleet(labels: FleetLabels): void {
    this.#allocations.inc(labels, 0);
    for (const type of SERVER_STATES) this.#transitions.inc({ type, ...labels }, 0);
  }

  #removeFleet(labels: FleetLabels): void {
    this.#allocations.remove(labels);
    for (const type of SERVER_STATES) {
      this.#transitions.remove({ type, ...labels });
      this.#stateDuration.remove({ type, ...labels });
    }
  }

  #observeCommit(state: StateView, { commit, changes }: FoldedCommit, timeMs: number): void {
    for (const change of changes) {
      const { event } = change;
      if (!isServerEvent(event) || !change.before || !change.after) continue;
      const before = change.before as GameServer;
      const after = change.after as GameServer;
      this.#migration[event.type]?.inc();
      if (event.type === "Allocated" && event.via === "allocator") {
        this.#allocationAttempts.observe({ status: "Success" }, (commit.attempt ?? 0) + 1);
      }
      if (before.state === after.state) continue;
      this.#observeTransition(state, before, after.state, timeMs);
      if (event.type === "MarkedUnhealthy") {
        this.#unhealthy.inc({ cause: event.reason, in_match: String(holdsMatch(before)) });
      }
    }
  }

  #observeTransition(state: StateView, before: GameServer, entered: ServerState, timeMs: number): void {
    const labels = this.#fleets.track(state, fleetLabelsOf(before));
    this.#transitions.inc({ type: entered, ...labels });
    if (entered === "Allocated") this.#allocations.inc(labels);
    this.#stateDuration.observe({ type: before.state, ...labels }, (timeMs - before.stateSinceMs) / 1000);
  }
}
