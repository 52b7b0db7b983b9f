import { isCanaryVerdict } from "../../../shared/domain/canary-verdicts.ts";
import type { GameServerSet } from "../../../shared/domain/entities.ts";
import type { Change } from "../../../shared/domain/evolve/evolve.ts";
import { asServer } from "../../../shared/domain/game-server.ts";
import { nameOf } from "../../../shared/domain/keys.ts";
import { EMPTY, type MatchEnded, matchEndedIn, NOBODY_JOINED } from "../../../shared/domain/matches.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { FoldedRecord } from "../../../shared/log/fold.ts";
import { type MetricFamilies, NONE } from "../../../shared/service/metrics.ts";
import type { FleetSeries } from "./fleet-series.ts";
import { FLEET_LABEL_NAMES, type FleetLabels, fleetLabelsOf, labelsOfFleet } from "./servers.ts";

const DURATION_BUCKETS = [10, 30, 60, 120, 300, 600, 1_200, 1_800, 3_600, 7_200, 14_400];
const OUTCOMES = ["Finished", "CutShort"] as const;
const VERDICTS = ["Promoted", "RolledBack"];
const OTHER = "Other";
/** Every series starts at 0, since one that first appears at 1 shows no increase. Any other reason counts as `Other`. */
const REASONS: Record<MatchEnded["outcome"], string[]> = {
  Finished: ["SdkShutdown", "GameFinished", "SdkReady", EMPTY, NOBODY_JOINED, OTHER],
  CutShort: [
    "GameCrashed",
    "HealthCheckFailed",
    "NodeMigration",
    "PodDeleted",
    "PodFailed",
    "Deleted",
    "OwnerDeleted",
    OTHER,
  ],
};

/** Counts how each fleet's matches end, and what becomes of its builds. */
export class MatchCounters {
  readonly #ended;
  readonly #duration;
  readonly #verdicts;
  readonly #crashLoops;
  readonly #fleets: FleetSeries;

  constructor(families: MetricFamilies, fleets: FleetSeries) {
    this.#fleets = fleets;
    fleets.register({ add: (labels) => this.#addFleet(labels), remove: (labels) => this.#removeFleet(labels) });
    const withOutcome = [...FLEET_LABEL_NAMES, "outcome"] as const;
    this.#ended = families.counter("matchyard_matches_ended_total", "Matches that ended.", [...withOutcome, "reason"]);
    this.#duration = families.histogram(
      "matchyard_match_duration_seconds",
      "How long a match lasted, observed at its end.",
      DURATION_BUCKETS,
      withOutcome,
    );
    this.#verdicts = families.counter("matchyard_canary_verdicts_total", "Verdicts on canaries.", [
      ...FLEET_LABEL_NAMES,
      "verdict",
    ]);
    this.#crashLoops = families.counter("matchyard_crash_loops_total", "Crash loops that began.", FLEET_LABEL_NAMES);
  }

  observe(state: StateView, { commits, timeMs }: FoldedRecord): void {
    for (const { changes } of commits) {
      for (const change of changes) this.#observeChange(state, change, timeMs);
    }
  }

  #observeChange(state: StateView, change: Change, timeMs: number): void {
    const { event, before } = change;
    const server = asServer(before);
    const ended = matchEndedIn(state, change, timeMs);
    if (server && ended) {
      this.#countMatch(this.#fleets.track(state, fleetLabelsOf(server)), ended);
    } else if (isCanaryVerdict(event)) {
      const labels = this.#fleets.track(state, labelsOfFleet(event.entity));
      this.#verdicts.inc({ ...labels, verdict: event.type === "CanaryPromoted" ? "Promoted" : "RolledBack" });
    } else if (event.type === "GameServerSetCrashLooped" && before) {
      // The event comes again with each round of the same loop.
      const { crashLoop, owner, namespace } = before as GameServerSet;
      if (crashLoop) return;
      this.#crashLoops.inc(this.#fleets.track(state, { fleet_name: owner ? nameOf(owner.key) : NONE, namespace }));
    }
  }

  #countMatch(labels: FleetLabels, { outcome, reason, lengthMs }: MatchEnded): void {
    this.#ended.inc({ ...labels, outcome, reason: REASONS[outcome].includes(reason) ? reason : OTHER });
    this.#duration.observe({ ...labels, outcome }, lengthMs / 1_000);
  }

  #addFleet(labels: FleetLabels): void {
    for (const outcome of OUTCOMES) {
      for (const reason of REASONS[outcome]) this.#ended.inc({ ...labels, outcome, reason }, 0);
    }
    for (const verdict of VERDICTS) this.#verdicts.inc({ ...labels, verdict }, 0);
    this.#crashLoops.inc(labels, 0);
  }

  #removeFleet(labels: FleetLabels): void {
    for (const outcome of OUTCOMES) {
      for (const reason of REASONS[outcome]) this.#ended.remove({ ...labels, outcome, reason });
      this.#duration.remove({ ...labels, outcome });
    }
    for (const verdict of VERDICTS) this.#verdicts.remove({ ...labels, verdict });
    this.#crashLoops.remove(labels);
  }
}
