// Logs the requests that found no server. The first is logged at once, since a fleet may have to start a server for
// it. Those that follow share one report for each fleet and interval, so a flood of refusals adds few records.
import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { REPORT_INTERVAL_MS } from "../../shared/domain/demand.ts";
import type { GameServer } from "../../shared/domain/entities.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { messageOf } from "../../shared/support/errors.ts";
import type { AllocationInput } from "./rules/input.ts";
import { type CountedCall, MissCounter } from "./rules/miss-counter.ts";
import { countUnmetDemand } from "./rules/unmet-demand.ts";

/** A report outlasts an outage of the log for this long. The next one is summed up meanwhile. */
const REPORT_TIMEOUT_MS = 600_000;
const LAST_REPORT_TIMEOUT_MS = 1_000;

type ReporterContext = Pick<ServiceContext, "reader" | "writer" | "clock" | "logger">;

export class DemandReporter {
  readonly #context: ReporterContext;
  readonly #counter: MissCounter;
  readonly #stopping = new AbortController();
  #cancelTimer: (() => void) | undefined;
  #reporting: Promise<void> | undefined;
  /** On the monotonic clock. */
  #nextReportMs = Number.NEGATIVE_INFINITY;
  #isStopped = false;

  constructor(context: ReporterContext, instance: string = randomUUID()) {
    this.#context = context;
    this.#counter = new MissCounter(instance);
    // Each fleet's report adds a listener.
    setMaxListeners(0, this.#stopping.signal);
  }

  missed(call: CountedCall, input: AllocationInput): void {
    this.#counter.missed(this.#context.reader.state, call, input, this.#context.clock.now());
    this.#schedule();
  }

  allocated(call: CountedCall, input: AllocationInput, serverBefore: GameServer): void {
    this.#counter.allocated(this.#context.reader.state, call, input, serverBefore, this.#context.clock.now());
    this.#schedule();
  }

  ended(call: CountedCall, outcome: Parameters<MissCounter["ended"]>[2]): void {
    this.#counter.ended(this.#context.reader.state, call, outcome, this.#context.clock.now());
    this.#schedule();
  }

  /** Logs what is left, if the log takes it quickly. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#cancelTimer?.();
    const cancel = this.#context.clock.after(LAST_REPORT_TIMEOUT_MS, () => this.#stopping.abort());
    await Promise.all([this.#reporting, this.#report()]);
    cancel();
  }

  #schedule(): void {
    if (!this.#counter.hasReports || this.#cancelTimer || this.#reporting || this.#isStopped) return;
    const { clock } = this.#context;
    this.#cancelTimer = clock.after(this.#nextReportMs - clock.monotonic(), () => {
      this.#cancelTimer = undefined;
      this.#nextReportMs = clock.monotonic() + REPORT_INTERVAL_MS;
      this.#reporting = this.#report().finally(() => {
        this.#reporting = undefined;
        this.#schedule();
      });
    });
  }

  async #report(): Promise<void> {
    const { reader, writer, clock, logger } = this.#context;
    const options = { catchUp: false, timeoutMs: REPORT_TIMEOUT_MS, signal: this.#stopping.signal };
    const commits = this.#counter.takeReports(reader.state, clock.now()).map((report) =>
      writer.commit(countUnmetDemand, report, options).catch((error: unknown) => {
        const { entity: fleet, missed } = report.event;
        logger.warn({ fleet, missed, cause: messageOf(error) }, "a count of missed requests may not be in the log");
      }),
    );
    await Promise.all(commits);
  }
}
