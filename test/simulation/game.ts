// A game and its sidecar. What it believes is what the promises are checked against.
import { sleep } from "../../shared/support/clock.ts";

/** Besides these, any other build is good. */
export const BAD_BUILDS = { neverReady: "bad", diesAfterReady: "fragile", losesMatches: "lossy" };

export class Game {
  pod = undefined;
  /** The matchmaker's number of the match that is being played. */
  match = undefined;
  /** The server's `allocations` as the game has heard of them. */
  allocations = 0;
  /** The last value of its label that it was told is stored. */
  acknowledged = 0;
  #build;
  #played = 0;
  #calls = 0;
  #queue = Promise.resolve();
  #simulation;

  constructor(simulation, { key, uid, labels }) {
    this.#simulation = simulation;
    this.server = { key, uid };
    this.#build = labels.build;
    const startMs = 200 + simulation.below(2_000);
    if (this.#build === BAD_BUILDS.diesAfterReady) simulation.clock.after(startMs + 2_000, this.#crash);
    simulation.clock.after(startMs, () => {
      if (this.#build === BAD_BUILDS.neverReady) this.#crash();
      else if (simulation.chance(0.15)) this.call({ kind: "reserve", seconds: String(1 + simulation.below(60)) });
      else this.call({ kind: "ready" });
    });
  }

  get running() {
    return !this.pod.exit && !this.pod.gone;
  }

  #crash = () => {
    if (this.running) this.#simulation.cloud.editPod(this, { exit: { exitCode: 1 } });
  };

  /** One at a time and in order, each sent again until it is answered. */
  call(request) {
    const call = { session: "s", number: ++this.#calls, allocations: this.allocations, request };
    this.#queue = this.#queue.then(async () => {
      while (this.running && !(await this.#simulation.ask("sdk-gateway", "applyCall", { server: this.server, call }))) {
        await sleep(this.#simulation.clock, 500);
      }
    });
    return this.#queue;
  }

  async play(match, allocations) {
    const { clock, below, chance } = this.#simulation;
    this.match = match;
    this.allocations = allocations;
    // Not the matchmaker's number: a delayed request can bring a lower one after a higher.
    const played = ++this.#played;
    await this.call({ kind: "label", key: "match", value: String(played) });
    if (this.running) this.acknowledged = played;
    if (this.#build === BAD_BUILDS.losesMatches) return this.#crash();
    await sleep(clock, 2_000 + below(20_000));
    this.match = undefined;
    await this.call({ kind: chance(0.5) ? "ready" : "shutdown" });
  }
}
