import type { StateView } from "../../../shared/domain/state.ts";
import { type FleetLabels, fleetIdOf, fleetsInUse, isFleetGone } from "./servers.ts";

interface SeriesOwner {
  /** Starts a fleet's series at 0, since one that first appears at 1 shows no increase. */
  add(labels: FleetLabels): void;
  remove(labels: FleetLabels): void;
}

/** The fleets that have counters. A fleet loses them once it is gone and has left no server behind. */
export class FleetSeries {
  readonly #owners: SeriesOwner[] = [];
  readonly #fleets = new Map<string, FleetLabels>();

  register(owner: SeriesOwner): void {
    this.#owners.push(owner);
  }

  /** Call it before counting anything under these labels. It returns them. */
  track(state: StateView, labels: FleetLabels): FleetLabels {
    if (this.#fleets.has(fleetIdOf(labels))) return labels;
    // This is done here as well as at a scrape, so that the series stay bounded where nobody scrapes.
    this.#dropDeletedFleets(state);
    this.#add(labels);
    return labels;
  }

  /** Call it before a scrape. Each fleet then has series, so that its first event shows as an increase. */
  followFleets(state: StateView): void {
    this.#dropDeletedFleets(state);
    for (const labels of fleetsInUse(state)) {
      if (!this.#fleets.has(fleetIdOf(labels))) this.#add(labels);
    }
  }

  #add(labels: FleetLabels): void {
    this.#fleets.set(fleetIdOf(labels), labels);
    for (const owner of this.#owners) owner.add(labels);
  }

  #dropDeletedFleets(state: StateView): void {
    for (const [id, labels] of this.#fleets) {
      if (!isFleetGone(state, labels)) continue;
      this.#fleets.delete(id);
      for (const owner of this.#owners) owner.remove(labels);
    }
  }
}
