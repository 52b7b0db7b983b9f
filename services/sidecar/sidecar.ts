import type { Logger } from "pino";
import type { Counts } from "../../shared/domain/counts.ts";
import type { Probe } from "../../shared/domain/probe.ts";
import type { CountRequest, SdkCall, SdkCallResult, SdkRequest } from "../../shared/domain/sdk-call.ts";
import { metadataRefusal } from "../../shared/domain/sdk-call.ts";
import type { GameServer } from "../../shared/protos/generated/sdk_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import type { CachedServer, ConnectQuery, GatewayMessage } from "../../shared/sdk/protocol.ts";
import type { CancelSignal } from "../../shared/support/async.ts";
import { systemClock as clock } from "../../shared/support/clock.ts";
import { GatewayConnection } from "./gateway-connection.ts";
import { HealthCheck } from "./health-check.ts";
import type { Options } from "./options.ts";
import { Outbox } from "./outbox.ts";
import { PredictedState } from "./predicted-state.ts";
import type { Prober } from "./probe/prober.ts";
import { CHECK_INTERVAL_MS } from "./rules/health.ts";
import type { Sdk } from "./sdk.ts";
import { type SendToWatcher, ServerCache } from "./server-cache.ts";
import type { Store } from "./store.ts";

const DRAIN_TIMEOUT_MS = 1_000;

/** The SDK of a server that lives in the log, reached through the gateway. */
export class Sidecar implements Sdk {
  readonly #cache = new ServerCache(clock);
  readonly #prediction: PredictedState = new PredictedState(
    () => this.#cache.server,
    () => this.#outbox.acknowledgedCalls(),
  );
  readonly #gateway: GatewayConnection;
  readonly #outbox: Outbox;
  readonly #store: Store;
  readonly #logger: Logger;
  readonly #health: HealthCheck;
  readonly #network: Options["network"];
  #healthTimer: NodeJS.Timeout | undefined;
  #prober: Prober | undefined;
  #isStopped = false;

  constructor(options: Options, store: Store, logger: Logger) {
    const connectQuery = (): ConnectQuery => {
      const cached = this.#cache.server;
      if (!cached) return { server: options.server };
      return { server: options.server, log: cached.log, position: String(cached.position) };
    };
    this.#store = store;
    this.#logger = logger;
    this.#network = options.network;
    this.#gateway = new GatewayConnection(options, logger, connectQuery);
    this.#outbox = new Outbox({ gateway: this.#gateway, store, prediction: this.#prediction, clock, logger });
    this.#health = new HealthCheck(clock, store.restarted);
    const stored = store.loadServer();
    if (stored) this.#cache.accept(stored);
    this.#gateway.onMessage.add((message) => this.#onMessage(message));
  }

  start(): void {
    this.#gateway.connect();
    this.#healthTimer = setInterval(() => this.#checkHealth(), CHECK_INTERVAL_MS);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    clearInterval(this.#healthTimer);
    this.#prober?.stop();
    await this.#outbox.drain(DRAIN_TIMEOUT_MS);
    this.#gateway.stop();
    this.#cache.stop();
  }

  /**
   * A sidecar with a cached server is ready even while the gateway is away: its pod must not drop out of service for
   * that.
   */
  get notReadyReason(): string | undefined {
    if (this.#cache.server) return undefined;
    return this.#gateway.state === "up" ? "the GameServer does not exist" : this.#gateway.downReason;
  }

  ping(): void {
    this.#health.ping();
  }

  read(): Promise<GameServer> {
    return this.#health.excuseWhilePending(this.#cache.read());
  }

  watch(send: SendToWatcher): () => void {
    return this.#cache.watch(send);
  }

  async change(request: SdkRequest, signal?: CancelSignal): Promise<void> {
    // This refuses only what no server could take. Whether there is room is for the gateway to say, as the cache may
    // lag.
    const invalid = "key" in request ? metadataRefusal(request, {}) : undefined;
    if (invalid) throw new RpcError(Code.InvalidArgument, invalid);
    const { refusal } = await this.#submit(request, signal);
    if (refusal) throw new RpcError(Code.InvalidArgument, refusal);
  }

  async readCounts(): Promise<Counts> {
    if (!this.#cache.server) await this.read();
    return this.#prediction.counts;
  }

  changeCounts(request: CountRequest, signal?: CancelSignal): Promise<SdkCallResult> {
    return this.#submit(request, signal);
  }

  #onMessage(message: GatewayMessage): void {
    this.#prediction.reset();
    switch (message.type) {
      case "answer":
        if (message.slowed) this.#health.noteSlowed();
        break;
      case "gone":
        this.#logger.info("the GameServer no longer exists");
        this.#cache.markGone();
        this.#prober?.stop();
        break;
      case "copy":
        // It is stored before the game can see it, so that a restart cannot take the game back in time.
        this.#store.saveServer(message.copy);
        this.#cache.accept(message.copy);
        this.#prober?.accept(message.copy);
        break;
    }
  }

  #submit(request: SdkCall["request"], signal?: CancelSignal): Promise<SdkCallResult> {
    const allocations = this.#cache.server?.allocations ?? 0;
    return this.#health.excuseWhilePending(this.#outbox.submit(request, allocations, signal));
  }

  #checkHealth(): void {
    const { server } = this.#cache;
    if (!server?.live) return;
    if (server.probe) {
      // The probe alone judges such a game.
      clearInterval(this.#healthTimer);
      void this.#runProbe(server.probe, server);
      return;
    }
    const message = this.#health.evaluate(server);
    if (message) this.#markUnhealthy(message);
  }

  /** The probe's code is loaded here, so that other sidecars do without it. */
  async #runProbe(probe: Probe, server: CachedServer): Promise<void> {
    const [{ Prober }, { loadCheck }] = await Promise.all([import("./probe/prober.ts"), import("./probe/check.ts")]);
    if (this.#isStopped) return;
    this.#prober = new Prober(this.#cache.server ?? server, {
      probe,
      clock,
      logger: this.#logger,
      report: (report) => this.#submit(report),
      markUnhealthy: (evidence) => this.#markUnhealthy(evidence),
    });
    await this.#prober.run(await loadCheck(probe, probe.ports[this.#network]));
  }

  #markUnhealthy(message: string): void {
    clearInterval(this.#healthTimer);
    this.#logger.warn({ evidence: message }, "the game failed its health check");
    this.#outbox.submit({ kind: "unhealthy", message }, this.#cache.server?.allocations ?? 0);
  }
}
