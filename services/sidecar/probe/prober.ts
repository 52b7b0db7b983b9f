// Speaks for a game that has no SDK: checks it again and again, and tells the gateway what has changed.
import type { Logger } from "pino";
import { PLAYERS_COUNTER } from "../../../shared/agones/names.ts";
import type { Probe } from "../../../shared/domain/probe.ts";
import type { ProbeReport } from "../../../shared/domain/sdk-call.ts";
import type { CachedServer } from "../../../shared/sdk/protocol.ts";
import { type Clock, sleep } from "../../../shared/support/clock.ts";
import { messageOf } from "../../../shared/support/errors.ts";
import { getOwn, sameValue } from "../../../shared/support/records.ts";
import {
  afterAllocation,
  afterAnswer,
  afterSeatsTaken,
  afterSilence,
  awaitedOf,
  emptiness,
  LONGEST_GAP_MS,
  type PlayerCount,
  VACANT,
} from "../rules/occupancy.ts";
import { type Silence, silenceEvidence } from "../rules/probe-health.ts";
import type { Check } from "./check.ts";

const STARTING_INTERVAL_MS = 500;
export const INTERVAL_MS = 2_000;
const NO_SILENCE: Silence = { checks: 0, forMs: 0 };
const READY_OR_LATER = ["RequestReady", "Ready", "Reserved", "Allocated"];

export interface ProberDependencies {
  probe: Probe;
  clock: Clock;
  logger: Logger;
  /** Rejects if the gateway does not answer. */
  report(report: ProbeReport): Promise<unknown>;
  markUnhealthy(evidence: string): void;
}

const stateOf = ({ gameServer }: CachedServer): string => gameServer.status.state;
const counterOf = ({ gameServer }: CachedServer) => getOwn(gameServer.status.counters, PLAYERS_COUNTER);
const countOf = (server: CachedServer): number => Number(counterOf(server)?.count ?? 0);

export class Prober {
  readonly #dependencies: ProberDependencies;
  readonly #stopped = new AbortController();
  #server: CachedServer;
  #occupancy = VACANT;
  #silence = NO_SILENCE;
  #checkedMs: number;
  #lastFailure: string | undefined;
  /** The count in the last report that was sent. */
  #sentCount: number | undefined;
  /** The last report that the gateway answered, and the server that it was about. */
  #reported: unknown;

  constructor(server: CachedServer, dependencies: ProberDependencies) {
    this.#dependencies = dependencies;
    this.#server = server;
    this.#checkedMs = dependencies.clock.monotonic();
    if (stateOf(server) !== "Allocated") return;
    // An earlier sidecar knew how much of the count is seats. Those who are present claim theirs at the first answer.
    const resumed = { ...afterAllocation(VACANT, false, this.#joinDeadline()), hadPlayers: true };
    this.#occupancy = afterSeatsTaken(resumed, countOf(server), this.#joinDeadline());
  }

  accept(server: CachedServer): void {
    const before = this.#server;
    this.#server = server;
    if (server.startedMs !== before.startedMs) this.#silence = NO_SILENCE;
    const isNewMatch = stateOf(server) === "Allocated" && stateOf(before) !== "Allocated";
    if (isNewMatch || server.allocations > before.allocations) {
      this.#occupancy = afterAllocation(this.#occupancy, isNewMatch, this.#joinDeadline());
    }
    if (countOf(server) === countOf(before)) return;
    // After a lost connection, one copy can show both our last report and an allocation that followed it.
    const ownCount = sameValue(server.lastCall, before.lastCall) ? undefined : this.#sentCount;
    const taken = countOf(server) - (ownCount ?? countOf(before));
    this.#occupancy = afterSeatsTaken(this.#occupancy, taken, this.#joinDeadline());
  }

  async run(check: Check): Promise<void> {
    const { signal } = this.#stopped;
    while (!signal.aborted) {
      await this.step(check);
      await sleep(this.#dependencies.clock, this.#hasAnswered ? INTERVAL_MS : STARTING_INTERVAL_MS, signal);
    }
  }

  stop(): void {
    this.#stopped.abort();
  }

  /** Checks the game once. Whatever listens before the game has started is not the game. */
  async step(check: Check): Promise<void> {
    const isRunning = this.#server.live && this.#server.startedMs !== undefined;
    const result = isRunning ? await check().catch((error: unknown) => this.#log(messageOf(error))) : undefined;
    const now = this.#dependencies.clock.monotonic();
    // A longer gap means that the sidecar or its machine stood still.
    const elapsedMs = Math.min(now - this.#checkedMs, LONGEST_GAP_MS);
    this.#checkedMs = now;
    if (this.#stopped.signal.aborted) return;
    if (result && !("failure" in result)) return this.#onAnswer(result.players, now);
    this.#occupancy = afterSilence(this.#occupancy);
    if (result) this.#onFailure(result.failure, elapsedMs);
  }

  get #hasAnswered(): boolean {
    return READY_OR_LATER.includes(stateOf(this.#server));
  }

  #joinDeadline(): number {
    return this.#dependencies.clock.monotonic() + this.#dependencies.probe.joinMs;
  }

  #log(failure: string | undefined): undefined {
    if (failure === this.#lastFailure) return;
    this.#lastFailure = failure;
    if (failure) this.#dependencies.logger.info({ cause: failure }, "the probe fails");
    else this.#dependencies.logger.info("the probe succeeds");
  }

  #onFailure(cause: string, elapsedMs: number): void {
    this.#log(cause);
    this.#silence = { checks: this.#silence.checks + 1, forMs: this.#silence.forMs + elapsedMs };
    const isInUse = ["Allocated", "Reserved"].includes(stateOf(this.#server)) || this.#occupancy.present > 0;
    const game = { health: this.#server.gameServer.spec.health, hasAnswered: this.#hasAnswered, isInUse };
    const evidence = silenceEvidence(this.#silence, game, cause);
    if (!evidence) return;
    this.stop();
    this.#dependencies.markUnhealthy(evidence);
  }

  async #onAnswer(players: PlayerCount | undefined, now: number): Promise<void> {
    this.#log(undefined);
    this.#silence = NO_SILENCE;
    if (players) this.#occupancy = afterAnswer(this.#occupancy, players.present, now);
    const report = this.#reportOf(players, now);
    const server = this.#server;
    const news = { report, state: stateOf(server), allocations: server.allocations, counter: counterOf(server) };
    if (sameValue(news, this.#reported)) return;
    if (report.players) {
      const { present, awaited, capacity } = report.players;
      this.#sentCount = Math.max(present, Math.min(present + awaited, capacity || Infinity));
    }
    // A report that is lost is not repeated. The next answer brings a newer one.
    this.#reported = await this.#dependencies.report(report).then(
      () => news,
      () => undefined,
    );
  }

  #reportOf(players: PlayerCount | undefined, now: number): ProbeReport {
    if (!players) return { kind: "probe" };
    const isInMatch = stateOf(this.#server) === "Allocated";
    const empty = isInMatch ? emptiness(this.#occupancy, this.#dependencies.probe, now) : undefined;
    return { kind: "probe", players: { ...players, awaited: awaitedOf(this.#occupancy) }, ...(empty && { empty }) };
  }
}
