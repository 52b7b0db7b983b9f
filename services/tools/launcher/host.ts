import type { Logger } from "pino";
import { LogDamagedError, NewerFormatError } from "../../../shared/log/errors.ts";
import type { NatsLog } from "../../../shared/log/nats-log.ts";
import { Reader } from "../../../shared/log/reader.ts";
import { Snapshots } from "../../../shared/log/snapshots.ts";
import { damageOf, StreamAdmin } from "../../../shared/log/stream-admin.ts";
import { keepWitness, readWitness, writeWitness } from "../../../shared/log/witness.ts";
import { Writer } from "../../../shared/log/writer.ts";
import { openLog } from "../../../shared/service/connect.ts";
import { FailingWork } from "../../../shared/service/failing-work.ts";
import type { RunningService, StartService } from "../../../shared/service/service.ts";
import { aborted } from "../../../shared/service/signals.ts";
import type { Settings } from "../../../shared/settings/settings.ts";
import { systemClock as clock, sleep } from "../../../shared/support/clock.ts";
import { failingWorkMetrics } from "./metrics/failing-work.ts";
import { writerMetrics } from "./metrics/writers.ts";
import { RoomWatch } from "./room-watch.ts";

interface Hosted {
  name: string;
  service: RunningService;
  writer: Writer;
  failing: FailingWork;
  /** Starts it anew, where its callers already know it. */
  again(): Promise<unknown>;
}

const RECOVERY_POLL_MS = 500;
const PORT_SETTINGS = {
  api: "api.port",
  gateway: "gateway.port",
  allocatorHttp: "allocator.httpPort",
  allocatorGrpc: "allocator.grpcPort",
};

function onSamePorts(settings: Settings, { endpoints = {} }: RunningService): Settings {
  const taken = Object.entries(PORT_SETTINGS).flatMap(([name, key]) => {
    const port = /:(\d+)$/.exec(endpoints[name] ?? "")?.[1];
    return port ? [[key, Number(port)]] : [];
  });
  return { ...settings, ...Object.fromEntries(taken) };
}

/**
 * The services of one process, on one connection and one fold of the log. On damage the process stays, since games
 * may be its children, and once the log has been recovered its services start again.
 */
export class Host {
  readonly snapshots: Snapshots;
  readonly #log: NatsLog;
  readonly #room: RoomWatch;
  readonly #admin: StreamAdmin;
  readonly #settings: Settings;
  readonly #logger: Logger;
  readonly #stopping = new AbortController();
  readonly #signal = this.#stopping.signal;
  readonly #hosted: Hosted[] = [];
  readonly #witnessing = { name: "witness", failing: new FailingWork(clock) };
  #reader: Reader | undefined;
  /** Of the stream that the reader first met. */
  #logId: string | undefined;
  #stopWitness: (() => Promise<void>) | undefined;
  #resuming: Promise<void> | undefined;
  #restarting = false;
  /** Told of each reader before it starts, so that damage found at the start can be shown. */
  #onReader: ((reader: Reader) => void) | undefined;

  private constructor(log: NatsLog, settings: Settings, logger: Logger) {
    this.#log = log;
    this.#room = new RoomWatch(log, logger);
    this.#admin = new StreamAdmin(log.connection);
    this.#settings = settings;
    this.#logger = logger;
    this.snapshots = new Snapshots(log, logger);
  }

  /**
   * Resolves once the log is read, which for a damaged one is after its recovery, and for one of a newer release is
   * never. Aborting `signal` ends the wait, and that of any service that is starting.
   */
  static async open(
    settings: Settings,
    logger: Logger,
    signal: AbortSignal,
    onDamage: "wait" | "throw" = "wait",
    onReader?: (reader: Reader) => void,
  ) {
    const host = new Host(await openLog(settings, logger, signal), settings, logger);
    host.#onReader = onReader;
    if (signal.aborted) host.#stopping.abort();
    signal.addEventListener("abort", () => host.#stopping.abort(), { signal: host.#signal });
    try {
      await (onDamage === "wait" ? host.#readOnceSound() : host.#read());
    } catch (error) {
      await host.stop();
      throw error;
    }
    return host;
  }

  /** A recovery replaces it. */
  get reader(): Reader {
    if (!this.#reader) throw new Error("the host has not been opened");
    return this.#reader;
  }

  async #read(): Promise<void> {
    const logger = this.#logger;
    const path = this.#settings["witness.file"];
    const witness = await readWitness(path);
    this.#logId = undefined;
    const check = async () => {
      const stream = await this.#admin.inspect();
      if (!stream?.closed) this.#logId ??= stream?.logId;
      const damage = damageOf(stream, witness);
      if (damage) throw new LogDamagedError(damage);
    };
    const loadSnapshot = this.snapshots.newest.bind(this.snapshots);
    const reader = new Reader({ log: this.#room, clock, logger, witness, check, loadSnapshot });
    this.#reader = reader;
    this.#onReader?.(reader);
    await this.#interruptibly(reader.start(), () => reader.stop());
    if (path && !this.#settings["witness.configMap"]) {
      const attempts = this.#witnessing.failing.attemptsAt("storing the witness");
      this.#stopWitness = keepWitness({ reader, clock, logger }, (seen) => attempts.watch(writeWitness(path, seen)));
    }
    reader.onDamage.add(() => {
      this.#resuming = this.#resume(this.#resuming).catch((error: unknown) => {
        // Left unhandled, so that the process ends and is started again.
        if (!this.#signal.aborted) throw error;
      });
    });
  }

  async #readOnceSound(): Promise<void> {
    for (;;) {
      try {
        return await this.#read();
      } catch (error) {
        // A restart would not help, and a process that stays can say which release it needs.
        if (error instanceof NewerFormatError) await aborted(this.#signal);
        if (!(error instanceof LogDamagedError && (await this.#recovered()))) throw error;
      }
    }
  }

  /** False if the host stops first. */
  async #recovered(): Promise<boolean> {
    while (!this.#signal.aborted) {
      const stream = await this.#admin.inspect().catch(() => undefined);
      if (stream?.replaces && !stream.closed && stream.logId !== this.#logId) return true;
      await sleep(clock, RECOVERY_POLL_MS, this.#signal);
    }
    return false;
  }

  async #resume(earlier: Promise<void> | undefined): Promise<void> {
    await earlier;
    if (!(await this.#recovered())) return;
    this.#logger.warn("the log has been recovered; starting again");
    this.#restarting = true;
    const hosted = [...this.#hosted];
    await this.#stopWork();
    await this.#readOnceSound();
    for (const { again } of hosted) await again();
    this.#restarting = false;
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
    const failing = new FailingWork(clock);
    const context = { settings, logger, clock, reader, writer, snapshots, failing, nats: this.#log.connection };
    try {
      const service = await this.#interruptibly(start(context), () => writer.stop(0));
      this.#hosted.push({
        name,
        service,
        writer,
        failing,
        again: () => this.start(name, start, onSamePorts(settings, service)),
      });
      return service;
    } catch (error) {
      await writer.stop(0);
      throw error;
    }
  }

  /** Why some service cannot work now, if one cannot. */
  get notReadyReason(): string | undefined {
    if (this.#restarting) return this.#reader?.newer?.message ?? "starting again on the recovered log";
    return this.#hosted.map(({ service, writer }) => writer.notReadyReason ?? service.notReadyReason?.()).find(Boolean);
  }

  /** The work that keeps failing, whether or not it is an obstacle. */
  get complaints(): string[] {
    const parts = [...this.#hosted, this.#witnessing];
    return parts.flatMap(({ name, failing }) => failing.complaints.map((complaint) => `${name}: ${complaint}`));
  }

  async metrics(): Promise<string> {
    const own = this.#hosted.map(({ service }) => service.metrics?.() ?? "");
    const failing = failingWorkMetrics([...this.#hosted, this.#witnessing]);
    return (await Promise.all([writerMetrics(this.#hosted), failing, ...own])).join("");
  }

  /** Stops the services, the last started first. */
  async #stopWork(): Promise<void> {
    for (const { service, writer } of this.#hosted.splice(0).reverse()) {
      await service
        .stop()
        .catch((error: unknown) => this.#logger.error({ err: error }, "a service did not stop cleanly"));
      await writer.stop();
    }
    await this.#reader?.stop();
    await this.#stopWitness?.();
    this.#stopWitness = undefined;
    this.#room.notReadyReason = undefined;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#resuming;
    await this.#stopWork();
    await this.#log.connection.close();
  }
}
