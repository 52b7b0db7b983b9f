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
import { failingWorkMetrics, writerMetrics } from "./metrics/services.ts";
import { StorageMonitor } from "./storage-monitor.ts";

export interface ServiceToStart {
  name: string;
  start: StartService;
  settings: Settings;
}

export interface HostOptions {
  /** At "wait", the default, it waits for a damaged log to be recovered, and for ever at a log of a newer release. */
  onDamage?: "wait" | "throw";
  /** Is given each reader before it starts, so that damage found at the start can be shown. */
  onReader?(reader: Reader): void;
  /** Whether the reader may pause during a burst of allocations. */
  mayPause?: boolean;
}

interface HostedService extends ServiceToStart {
  service: RunningService;
  writer: Writer;
  failing: FailingWork;
}

const RECOVERY_POLL_MS = 500;
/** The setting that holds the port of each endpoint. */
const PORT_SETTINGS = {
  api: "api.port",
  gateway: "gateway.port",
  allocatorHttp: "allocator.httpPort",
  allocatorGrpc: "allocator.grpcPort",
};

/** What starts a service again, on the ports that its callers already know. */
function onSamePorts({ name, start, settings, service: { endpoints = {} } }: HostedService): ServiceToStart {
  const ports: Record<string, number> = {};
  for (const [endpoint, setting] of Object.entries(PORT_SETTINGS)) {
    const port = /:(\d+)$/.exec(endpoints[endpoint] ?? "")?.[1];
    if (port) ports[setting] = Number(port);
  }
  return { name, start, settings: { ...settings, ...ports } };
}

const ownReasonOf = ({ service, writer }: HostedService): string | undefined =>
  writer.notReadyReason ?? service.notReadyReason?.();

/**
 * Runs the services of one process, on one connection and one fold of the log. If the log is damaged, the process keeps
 * running, since games may be its children. Once the log has been recovered, its services start again.
 */
export class Host {
  readonly snapshots: Snapshots;
  readonly #log: NatsLog;
  readonly #monitoredLog: StorageMonitor;
  readonly #admin: StreamAdmin;
  readonly #settings: Settings;
  readonly #logger: Logger;
  readonly #options: HostOptions;
  readonly #stopping = new AbortController();
  readonly #signal = this.#stopping.signal;
  /** The services of a group start and stop side by side. The groups do so one after another. */
  readonly #groups: HostedService[][] = [];
  readonly #witnessWork = { name: "witness", failing: new FailingWork(clock) };
  #reader: Reader | undefined;
  /** The id of the log that the reader first met. A recovered log has another. */
  #logId: string | undefined;
  #stopWitness: (() => Promise<void>) | undefined;
  #pendingRestart: Promise<void> | undefined;
  #isRestarting = false;

  private constructor(log: NatsLog, settings: Settings, logger: Logger, options: HostOptions) {
    this.#options = options;
    this.#log = log;
    this.#monitoredLog = new StorageMonitor(log, logger);
    this.#admin = new StreamAdmin(log.connection);
    this.#settings = settings;
    this.#logger = logger;
    this.snapshots = new Snapshots(log, logger);
  }

  /** Resolves once the log is read. Aborting `signal` ends the wait, and that of any service that is starting. */
  static async open(settings: Settings, logger: Logger, signal: AbortSignal, options: HostOptions = {}): Promise<Host> {
    const host = new Host(await openLog(settings, logger, signal), settings, logger, options);
    if (signal.aborted) host.#stopping.abort();
    signal.addEventListener("abort", () => host.#stopping.abort(), { signal: host.#signal });
    try {
      if (options.onDamage === "throw") await host.#startReader();
      else await host.#startReaderWhenUndamaged();
    } catch (error) {
      await host.stop();
      throw error;
    }
    return host;
  }

  /** A recovery replaces the reader, so ask for it each time. */
  get reader(): Reader {
    if (!this.#reader) throw new Error("the host has not been opened");
    return this.#reader;
  }

  async #startReader(): Promise<void> {
    const logger = this.#logger;
    const witnessFile = this.#settings["witness.file"];
    const witness = await readWitness(witnessFile);
    this.#logId = undefined;
    const check = async () => {
      const stream = await this.#admin.inspect();
      if (!stream?.closed) this.#logId ??= stream?.logId;
      const damage = damageOf(stream, witness);
      if (damage) throw new LogDamagedError(damage);
    };
    const loadSnapshot = this.snapshots.newest.bind(this.snapshots);
    const { mayPause, onReader } = this.#options;
    const reader = new Reader({ log: this.#monitoredLog, clock, logger, witness, check, loadSnapshot, mayPause });
    this.#reader = reader;
    onReader?.(reader);
    await this.#interruptibly(reader.start(), () => reader.stop());
    if (witnessFile && !this.#settings["witness.configMap"]) {
      const attempts = this.#witnessWork.failing.attemptsAt("storing the witness");
      this.#stopWitness = keepWitness({ reader, clock, logger }, (seen) =>
        attempts.watch(writeWitness(witnessFile, seen)),
      );
    }
    reader.onDamage.add(() => {
      this.#pendingRestart = this.#restartAfterRecovery(this.#pendingRestart).catch((error: unknown) => {
        // This rejection is left unhandled, so that the process ends and is started again.
        if (!this.#signal.aborted) throw error;
      });
    });
  }

  async #startReaderWhenUndamaged(): Promise<void> {
    for (;;) {
      try {
        return await this.#startReader();
      } catch (error) {
        // A restart would not help, and a process that stays can say which release it needs.
        if (error instanceof NewerFormatError) await aborted(this.#signal);
        if (!(error instanceof LogDamagedError)) throw error;
        const isRecovered = await this.#waitForRecovery();
        if (!isRecovered) throw error;
      }
    }
  }

  /** Resolves with true once a new log has replaced the damaged one, or with false if the host stops first. */
  async #waitForRecovery(): Promise<boolean> {
    while (!this.#signal.aborted) {
      const stream = await this.#admin.inspect().catch(() => undefined);
      if (stream?.replaces && !stream.closed && stream.logId !== this.#logId) return true;
      await sleep(clock, RECOVERY_POLL_MS, this.#signal);
    }
    return false;
  }

  async #restartAfterRecovery(previousRestart: Promise<void> | undefined): Promise<void> {
    await previousRestart;
    const isRecovered = await this.#waitForRecovery();
    if (!isRecovered) return;
    this.#logger.warn("the log has been recovered; starting again");
    this.#isRestarting = true;
    const groups = this.#groups.map((group) => group.map(onSamePorts));
    await this.#stopWork();
    await this.#startReaderWhenUndamaged();
    for (const group of groups) await this.startTogether(group);
    this.#isRestarting = false;
  }

  /** Waits for `work`, and calls `interrupt` if the host is told to stop meanwhile. */
  async #interruptibly<T>(work: Promise<T>, interrupt: () => void): Promise<T> {
    if (this.#signal.aborted) interrupt();
    this.#signal.addEventListener("abort", interrupt);
    return work.finally(() => this.#signal.removeEventListener("abort", interrupt));
  }

  async start(name: string, start: StartService, settings: Settings): Promise<RunningService> {
    const [service] = await this.startTogether([{ name, start, settings }]);
    return service as RunningService;
  }

  /**
   * Starts services side by side, so that one that waits for the log holds up no other. If one fails, the waits of the
   * others are ended, and this rejects with its error. Those that have started run until the host stops.
   */
  async startTogether(services: readonly ServiceToStart[]): Promise<RunningService[]> {
    const { reader, snapshots } = this;
    const group: HostedService[] = [];
    this.#groups.push(group);
    const startingWriters = new Set<Writer>();
    const interrupt = () => Promise.all([...startingWriters].map((writer) => writer.stop(0)));
    const starts = services.map(async ({ name, start, settings }) => {
      const logger = this.#logger.child({ service: name });
      const writer = new Writer({ reader, by: name, clock, logger });
      const failing = new FailingWork(clock);
      const context = { settings, logger, clock, reader, writer, snapshots, failing, nats: this.#log.connection };
      startingWriters.add(writer);
      const service = await start(context);
      startingWriters.delete(writer);
      group.push({ name, start, settings, service, writer, failing });
      return service;
    });
    try {
      return await this.#interruptibly(Promise.all(starts), interrupt);
    } catch (error) {
      await Promise.all([interrupt(), Promise.allSettled(starts)]);
      throw error;
    }
  }

  get #services(): HostedService[] {
    return this.#groups.flat();
  }

  get #restartReason(): string | undefined {
    if (!this.#isRestarting) return undefined;
    return this.#reader?.newer?.message ?? "starting again on the recovered log";
  }

  /** Why some service cannot work now, if one cannot. */
  get notReadyReason(): string | undefined {
    return this.#restartReason ?? this.#services.map(ownReasonOf).find(Boolean);
  }

  /** Why this service cannot work now, if it cannot. */
  notReadyReasonOf(name: string): string | undefined {
    const hosted = this.#services.find((each) => each.name === name);
    return this.#restartReason ?? (hosted ? ownReasonOf(hosted) : "starting");
  }

  /** The work that keeps failing, whether or not it makes the process unready. */
  get complaints(): string[] {
    const parts = [...this.#services, this.#witnessWork];
    return parts.flatMap(({ name, failing }) => failing.complaints.map((complaint) => `${name}: ${complaint}`));
  }

  async metrics(): Promise<string> {
    const fromServices = this.#services.map(({ service }) => service.metrics?.() ?? "");
    const failing = failingWorkMetrics([...this.#services, this.#witnessWork]);
    const texts = await Promise.all([writerMetrics(this.#services), failing, ...fromServices]);
    return texts.join("");
  }

  async #stopService({ name, service, writer }: HostedService): Promise<void> {
    try {
      await service.stop();
    } catch (error) {
      this.#logger.error({ service: name, err: error }, "a service did not stop cleanly");
    }
    await writer.stop();
  }

  /** Stops the services, the last group first. */
  async #stopWork(): Promise<void> {
    for (const group of this.#groups.splice(0).reverse()) {
      await Promise.all(group.map((hosted) => this.#stopService(hosted)));
    }
    await this.#reader?.stop();
    await this.#stopWitness?.();
    this.#stopWitness = undefined;
    this.#monitoredLog.notReadyReason = undefined;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#pendingRestart;
    await this.#stopWork();
    await this.#log.connection.close();
  }
}
