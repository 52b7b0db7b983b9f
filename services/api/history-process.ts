import { type ChildProcess, fork } from "node:child_process";
import type { Query, Reply, Topic } from "../../shared/console/contract.ts";
import type { WorkerRequest, WorkerResponse, WorkerSetup } from "../../shared/console/messages.ts";
import { OverloadedError, UnavailableError } from "../../shared/log/errors.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { Refusal } from "./errors.ts";

const ENTRY = new URL("../tools/replay/console/process.js", import.meta.url);
export const MAX_QUESTIONS = 100;
const ANSWER_WITHIN_MS = 30_000;
/** After a crash, so that an open console cannot keep a core busy with a fold that will never fit. */
const REST_MS = 10_000;

/**
 * The console's questions are answered in a process of its own, which runs only while they are asked. A long fold
 * there holds up no call to the api, and running out of memory ends nothing else.
 */
export class HistoryProcess {
  readonly #context: Pick<ServiceContext, "settings" | "logger" | "clock">;
  readonly #waiting = new Map<number, (outcome: WorkerResponse | Error) => void>();
  #child: ChildProcess | undefined;
  #ids = 0;
  #cancelIdle = () => {};
  #refusal: { error: Error; untilMs: number } | undefined;

  constructor(context: Pick<ServiceContext, "settings" | "logger" | "clock">) {
    this.#context = context;
  }

  async ask(asked: Query): Promise<Reply<Topic>> {
    const { clock, settings } = this.#context;
    if (this.#refusal && clock.monotonic() < this.#refusal.untilMs) throw this.#refusal.error;
    if (this.#waiting.size >= MAX_QUESTIONS) throw new OverloadedError(`${MAX_QUESTIONS} questions are waiting`);
    this.#cancelIdle();
    const id = ++this.#ids;
    const cancel = clock.after(ANSWER_WITHIN_MS, () =>
      this.#waiting.get(id)?.(new UnavailableError("the history did not answer; is NATS away?")),
    );
    const outcome = await new Promise<WorkerResponse | Error>((resolve) => {
      this.#waiting.set(id, resolve);
      this.#child ??= this.#start();
      this.#child.send({ id, ...asked } satisfies WorkerRequest);
    });
    cancel();
    this.#waiting.delete(id);
    if (this.#waiting.size === 0 && this.#child) {
      this.#cancelIdle = clock.after(settings["api.historyIdleSeconds"] * 1000, () => void this.#stop());
    }
    if (outcome instanceof Error) throw outcome;
    if ("reply" in outcome) return outcome.reply;
    const { reason, message } = outcome.fault;
    throw new Refusal(reason, message);
  }

  async close(): Promise<void> {
    this.#refuse(new UnavailableError("the api is stopping"), Infinity);
    this.#cancelIdle();
    await this.#stop();
  }

  #refuse(error: Error, untilMs: number): void {
    this.#refusal = { error, untilMs };
    for (const settle of this.#waiting.values()) settle(error);
  }

  #start(): ChildProcess {
    const { settings, logger, clock } = this.#context;
    const megabytes = settings["api.historyMegabytes"];
    const child = fork(ENTRY, {
      execArgv: [`--max-old-space-size=${megabytes}`],
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      // Ctrl-C is for the api, which then ends this.
      detached: true,
    });
    const lost = (cause: string | number | null) => {
      if (this.#child !== child) return;
      void this.#stop();
      logger.error({ cause, megabytes }, "the console's history process ended");
      const advice = `if it needs more than ${megabytes} MB, choose a shorter period or raise api.historyMegabytes`;
      this.#refuse(
        new UnavailableError(`the process that reads history ended; ${advice}`),
        clock.monotonic() + REST_MS,
      );
    };
    child.on("message", (report: WorkerResponse) => this.#waiting.get(report.id)?.(report));
    child.on("error", (error) => lost(error.message)).on("exit", (code, signal) => lost(signal ?? code));
    const { "nats.url": url, "nats.token": token, "nats.replicas": replicas } = settings;
    child.send({ "nats.url": url, "nats.token": token, "nats.replicas": replicas } satisfies WorkerSetup);
    logger.info({ child: child.pid }, "started the console's history process");
    return child;
  }

  async #stop(): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    // It writes nothing, so there is nothing to wind down.
    if (child?.kill("SIGKILL")) await new Promise((resolve) => child.once("exit", resolve));
  }
}
