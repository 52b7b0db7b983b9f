import { availabilityTargetIn } from "../../../../shared/agones/autoscaler-annotations.ts";
import type { DemandSummary } from "../../../../shared/console/contract.ts";
import { DemandTally, sumsOfReport } from "../../../../shared/console/demand-tally.ts";
import { targetFleetKey } from "../../../../shared/domain/autoscalers.ts";
import type { Autoscaler, Entity } from "../../../../shared/domain/entities.ts";
import type { Change } from "../../../../shared/domain/evolve/evolve.ts";
import { type EntityKey, kindOf } from "../../../../shared/domain/keys.ts";
import { fleetServingIn, type UncountedReason, whyUncounted } from "../../../../shared/domain/requests.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { waitersAt } from "../waiters.ts";

export interface TrackedDemand {
  /** Absent if the log counted nothing in the period. */
  summary?: DemandSummary;
  /** Why it counted nothing in the period, or before the summary begins. */
  uncounted?: UncountedReason;
  /** The start of the period was asked for. */
  isNarrowed: boolean;
}

/** Counts the requests of a subject that is a fleet, or those of an autoscaler's fleet under its present target. */
export class DemandTracker {
  readonly #subject: EntityKey;
  readonly #sinceMs: number;
  readonly #state: StateView;
  #fleet: EntityKey | undefined;
  #targetPercent: number | undefined;
  #tally: DemandTally | undefined;
  #uncounted: UncountedReason | undefined;

  constructor(subject: EntityKey, base: StateView, sinceMs: number) {
    this.#subject = subject;
    this.#sinceMs = sinceMs;
    this.#state = base;
    this.#follow(kindOf(subject) === "fas" ? base.get("fas", subject) : base.fleet(subject));
    this.observeRecord();
  }

  /** Call it after each record has been folded, and before its changes are observed. */
  observeRecord(): void {
    if (!this.#fleet) return;
    const reason = whyUncounted(this.#state);
    if (reason) {
      this.#uncounted = reason;
      this.#tally = undefined;
    } else if (!this.#tally) {
      if (this.#state.timeMs <= this.#sinceMs) this.#uncounted = undefined;
      this.#tally = new DemandTally(Math.max(this.#sinceMs, this.#state.timeMs));
    }
  }

  observe(change: Change, timeMs: number): void {
    const { event } = change;
    if (event.entity === this.#subject && this.#follow(change.after)) this.observeRecord();
    if (!this.#tally || timeMs < this.#sinceMs) return;
    if (event.type === "UnmetDemandCounted" && event.entity === this.#fleet) {
      this.#tally.addMisses(sumsOfReport(event, timeMs));
    } else if (fleetServingIn(change) === this.#fleet) {
      this.#tally.addAllocations(1);
    }
  }

  resultAt(endMs: number): TrackedDemand {
    const waiters = waitersAt(this.#fleet ? this.#state.fleet(this.#fleet) : undefined, endMs);
    return {
      summary: this.#tally?.summaryAt(endMs, waiters),
      uncounted: this.#uncounted,
      isNarrowed: this.#sinceMs > -Infinity,
    };
  }

  /** Returns whether the count begins anew. */
  #follow(subject: Entity | undefined): boolean {
    const kind = kindOf(this.#subject);
    if (!subject || (kind !== "fleet" && kind !== "fas")) return false;
    const autoscaler = kind === "fas" ? (subject as Autoscaler) : undefined;
    const fleet = autoscaler ? targetFleetKey(autoscaler) : this.#subject;
    const targetPercent = autoscaler && availabilityTargetIn(autoscaler.annotations);
    if (fleet === this.#fleet && targetPercent === this.#targetPercent) return false;
    this.#fleet = fleet;
    this.#targetPercent = targetPercent;
    this.#tally = undefined;
    this.#uncounted = undefined;
    return true;
  }
}
