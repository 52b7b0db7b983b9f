import type { Logger } from "pino";
import type { Counts } from "../../shared/domain/counts.ts";
import type { CountRequest, SdkCall, SdkCallResult, SdkRequest } from "../../shared/domain/sdk-call.ts";
import { metadataRefusal } from "../../shared/domain/sdk-metadata.ts";
import type { GameServer } from "../../shared/protos/generated/sdk_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import type { ConnectQuery } from "../../shared/sdk/protocol.ts";
import type { CancelSignal } from "../../shared/support/cancellation.ts";
import { systemClock as clock } from "../../shared/support/clock.ts";
import { Forecast } from "./forecast.ts";
import { HealthCheck } from "./health-check.ts";
import { Link } from "./link.ts";
import { type Deliver, Mirror } from "./mirror.ts";
import type { Options } from "./options.ts";
import { Outbox } from "./outbox.ts";
import { LOOK_MS } from "./rules/health.ts";
import type { Sdk } from "./sdk.ts";
import type { Store } from "./store.ts";

const DRAIN_MS = 1_000;

/** The SDK of a server that lives in the log, reached through the gateway. */
export class Sidecar implements Sdk {
  readonly #mirror = new Mirror(clock);
  readonly #forecast: Forecast = new Forecast(
    () => this.#mirror.copy,
    () => this.#outbox.promised(),
  );
  readonly #link: Link;
  readonly #outbox: Outbox;
  readonly #logger: Logger;
  readonly #health: HealthCheck;
  #looking: NodeJS.Timeout | undefined;

  constructor(options: Options, store: Store, logger: Logger) {
    const mirror = this.#mirror;
    const greeting = (): ConnectQuery => ({
      server: options.server,
      ...(mirror.copy && { log: mirror.copy.log, position: String(mirror.copy.position) }),
    });
    this.#logger = logger;
    this.#link = new Link(options, logger, greeting);
    this.#outbox = new Outbox({ link: this.#link, store, forecast: this.#forecast, clock, logger });
    this.#health = new HealthCheck(clock, store.restarted);
    const stored = store.loadCopy();
    if (stored) mirror.accept(stored);
    this.#link.onMessage.add((message) => {
      this.#forecast.reset();
      if (message.type === "answer" && message.slowed) this.#health.noteSlowed();
      if (message.type === "gone") {
        logger.info("the GameServer no longer exists");
        mirror.markGone();
      }
      if (message.type !== "copy") return;
      // Stored before the game can see it, so that a restart cannot take the game back in time.
      store.saveCopy(message.copy);
      mirror.accept(message.copy);
    });
  }

  start(): void {
    this.#link.connect();
    this.#looking = setInterval(() => this.#look(), LOOK_MS);
  }

  async stop(): Promise<void> {
    clearInterval(this.#looking);
    await this.#outbox.drain(DRAIN_MS);
    this.#link.stop();
    this.#mirror.stop();
  }

  /** A sidecar with a copy is ready even while the gateway is away: its pod must not drop out of service for that. */
  get notReadyReason(): string | undefined {
    if (this.#mirror.copy) return undefined;
    return this.#link.state === "up" ? "the GameServer does not exist" : this.#link.trouble;
  }

  ping(): void {
    this.#health.ping();
  }

  read(): Promise<GameServer> {
    return this.#health.keepWaiting(this.#mirror.read());
  }

  watch(deliver: Deliver): () => void {
    return this.#mirror.watch(deliver);
  }

  async change(request: SdkRequest, signal?: CancelSignal): Promise<void> {
    // Only what no server could take. Whether there is room is for the gateway to say, as the copy may be behind.
    const refusal = ("key" in request && metadataRefusal(request, {})) || (await this.#submit(request, signal)).refusal;
    if (refusal) throw new RpcError(Code.InvalidArgument, refusal);
  }

  async readCounts(): Promise<Counts> {
    if (!this.#mirror.copy) await this.read();
    return this.#forecast.counts;
  }

  changeCounts(request: CountRequest, signal?: CancelSignal): Promise<SdkCallResult> {
    return this.#submit(request, signal);
  }

  #submit(request: SdkCall["request"], signal?: CancelSignal): Promise<SdkCallResult> {
    return this.#health.keepWaiting(this.#outbox.submit(request, this.#mirror.copy?.allocations ?? 0, signal));
  }

  #look(): void {
    const { copy } = this.#mirror;
    if (!copy?.live) return;
    const message = this.#health.look(copy);
    if (!message) return;
    clearInterval(this.#looking);
    this.#logger.warn({ evidence: message }, "the game failed its health check");
    this.#outbox.submit({ kind: "unhealthy", message }, copy.allocations);
  }
}
