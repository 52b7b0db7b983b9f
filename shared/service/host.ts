import type { Logger } from "pino";
import type { NatsLog } from "../log/nats-log.ts";
import { Reader } from "../log/reader.ts";
import { Snapshots } from "../log/snapshots.ts";
import { Writer } from "../log/writer.ts";
import type { Settings } from "../settings/settings.ts";
import { systemClock as clock } from "../support/clock.ts";
import { openLog } from "./connect.ts";
import type { RunningService, StartService } from "./service.ts";

interface Hosted {
  service: RunningService;
  writer: Writer;
}

/** The services of one process, on one connection and one fold of the log. */
export class Host {
  readonly reader: Reader;
  readonly snapshots: Snapshots;
  readonly #log: NatsLog;
  readonly #logger: Logger;
  readonly #signal: AbortSignal;
  readonly #hosted: Hosted[] = [];

  private constructor(log: NatsLog, logger: Logger, signal: AbortSignal) {
    this.#log = log;
    this.#logger = logger;
    this.#signal = signal;
    this.snapshots = new Snapshots(log, logger);
    this.reader = new Reader({ log, clock, logger, loadSnapshot: (head) => this.snapshots.newest(head) });
  }

  /** Resolves once the log is read. Aborting `signal` ends the wait, and that of any service that is starting. */
  static async open(settings: Settings, logger: Logger, signal: AbortSignal): Promise<Host> {
    const host = new Host(await openLog(settings, logger, signal), logger, signal);
    try {
      await host.#interruptibly(host.reader.start(), () => host.reader.stop());
    } catch (error) {
      await host.stop();
      throw error;
    }
    return host;
  }

  async #interruptibly<T>(work: Promise<T>, interrupt: () => void): Promise<T> {
    if (this.#signal.aborted) interrupt();
    this.#signal.addEventListener("abort", interrupt);
    return work.finally(() => this.#signal.removeEventListener("abort", interrupt));
  }

  async start(name: string, start: StartService, settings: Settings): Promise<RunningService> {
    const { reader, snapshots } = this;
    const logger = this.#logger.child({ service: name });
    const writer = new Writer({ reader, by: name, clock, logger });
    const context = { settings, logger, clock, reader, writer, snapshots, nats: this.#log.connection };
    try {
      const service = await this.#interruptibly(start(context), () => writer.stop(0));
      this.#hosted.push({ service, writer });
      return service;
    } catch (error) {
      await writer.stop(0);
      throw error;
    }
  }

  /** Why some service cannot work now, if one cannot. */
  get obstacle(): string | undefined {
    return this.#hosted.map(({ service, writer }) => writer.obstacle ?? service.obstacle?.()).find(Boolean);
  }

  async metrics(): Promise<string> {
    return (await Promise.all(this.#hosted.map(({ service }) => service.metrics?.() ?? ""))).join("");
  }

  /** Stops the services, the last started first. */
  async stop(): Promise<void> {
    for (const { service, writer } of this.#hosted.splice(0).reverse()) {
      await service
        .stop()
        .catch((error: unknown) => this.#logger.error({ err: error }, "a service did not stop cleanly"));
      await writer.stop();
    }
    await this.reader.stop();
    await this.#log.connection.close();
  }
}
