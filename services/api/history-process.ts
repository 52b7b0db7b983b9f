import { type ChildProcess, fork } from "node:child_process";
import type { Query, Reply, Topic } from "../../shared/console/contract.ts";
import type { WorkerRequest, WorkerResponse, WorkerSetup } from "../../shared/console/messages.ts";
import { OverloadedError, UnavailableError } from "../../shared/log/errors.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { Refusal } from "./errors.ts";

const ENTRY = new URL("../tools/replay/console/process.js", import.meta.url);
/**
 * Left alone, V8 lets the heap grow to four times the history, and the process shares its container with the api.
 * Collections that run in one go keep closer to the limit, and their pauses delay only the console.
 */
const SMALL_HEAP_FLAGS = ["--heap-growing-percent=10", "--max-semi-space-size=4", "--no-incremental-marking"];
/** With these, glibc keeps one heap, and gives the buffers of records that have been read back to the system. */
const SMALL_MALLOC_ENV = { MALLOC_MMAP_THRESHOLD_: "32768", MALLOC_ARENA_MAX: "1" };
const MAX_PENDING_QUERIES = 100;
const QUERY_TIMEOUT_MS = 30_000;
/** The wait after a crash, so that an open console cannot keep a core busy with a fold that will never fit. */
const RESTART_BACKOFF_MS = 10_000;

/**
 * Answers the console's queries in a child process, which runs only while queries keep coming. A long fold there
 * delays no call to the api, and if it runs out of memory, nothing else ends.
 */
export class HistoryProcess {
  readonly #context: Pick<ServiceContext, "settings" | "logger" | "clock">;
  /** The function that settles each unanswered query, by the query's id. */
  readonly #pending = new Map<number, (result: WorkerResponse | Error) => void>();
  #child: ChildProcess | undefined;
  #lastId = 0;
  #cancelIdleStop = () => {};
  #outage: { error: Error; untilMs: number } | undefined;

  constructor(context: Pick<ServiceContext, "settings" | "logger" | "clock">) {
    this.#context = context;
  }

  async query(query: Query): Promise<Reply<Topic>> {
    const { clock, settings } = this.#context;
    if (this.#outage && clock.monotonic() < this.#outage.untilMs) throw this.#outage.error;
    if (this.#pending.size >= MAX_PENDING_QUERIES) {
      throw new OverloadedError(`${MAX_PENDING_QUERIES} questions are waiting`);
    }
    this.#cancelIdleStop();

    this.#lastId += 1;
    const id = this.#lastId;
    const cancelTimeout = clock.after(QUERY_TIMEOUT_MS, () =>
      this.#pending.get(id)?.(new UnavailableError("the history did not answer; is NATS away?")),
    );
    const result = await new Promise<WorkerResponse | Error>((resolve) => {
      this.#pending.set(id, resolve);
      this.#child ??= this.#start();
      this.#child.send({ id, ...query } satisfies WorkerRequest);
    });
    cancelTimeout();
    this.#pending.delete(id);

    if (this.#pending.size === 0 && this.#child) {
      this.#cancelIdleStop = clock.after(settings["api.historyIdleSeconds"] * 1000, () => void this.#stop());
    }
    if (result instanceof Error) throw result;
    if ("reply" in result) return result.reply;
    throw new Refusal(result.fault.reason, result.fault.message);
  }

  async close(): Promise<void> {
    this.#failQueries(new UnavailableError("the api is stopping"), Infinity);
    this.#cancelIdleStop();
    await this.#stop();
  }

  /** Fails the pending queries, and every new one until `untilMs`. */
  #failQueries(error: Error, untilMs: number): void {
    this.#outage = { error, untilMs };
    for (const settle of this.#pending.values()) settle(error);
  }

  #start(): ChildProcess {
    const { settings, logger } = this.#context;
    const child = fork(ENTRY, {
      execArgv: [`--max-old-space-size=${settings["api.historyMegabytes"]}`, ...SMALL_HEAP_FLAGS],
      env: { ...SMALL_MALLOC_ENV, ...process.env },
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      // Ctrl-C should reach only the api, which then stops the child.
      detached: true,
    });
    child.on("message", (response: WorkerResponse) => this.#pending.get(response.id)?.(response));
    child.on("error", (error) => this.#onChildEnded(child, error.message));
    child.on("exit", (code, signal) => this.#onChildEnded(child, signal ?? code));
    child.send({
      "nats.url": settings["nats.url"],
      "nats.token": settings["nats.token"],
      "nats.replicas": settings["nats.replicas"],
    } satisfies WorkerSetup);
    logger.info({ child: child.pid }, "started the console's history process");
    return child;
  }

  #onChildEnded(child: ChildProcess, cause: string | number | null): void {
    const wasStopped = this.#child !== child;
    if (wasStopped) return;
    void this.#stop();
    const { settings, logger, clock } = this.#context;
    const megabytes = settings["api.historyMegabytes"];
    logger.error({ cause, megabytes }, "the console's history process ended");
    const advice = `if it needs more than ${megabytes} MB, choose a shorter period or raise api.historyMegabytes`;
    const error = new UnavailableError(`the process that reads history ended; ${advice}`);
    this.#failQueries(error, clock.monotonic() + RESTART_BACKOFF_MS);
  }

  async #stop(): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    // The child writes nothing, so it needs no clean stop.
    if (child?.kill("SIGKILL")) await new Promise((resolve) => child.once("exit", resolve));
  }
}
