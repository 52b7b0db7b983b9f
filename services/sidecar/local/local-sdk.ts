import type { Logger } from "pino";
import { SDK_KEY_PREFIX } from "../../../shared/agones/names.ts";
import { type Counts, changeCounts } from "../../../shared/domain/counts.ts";
import type { CountRequest, SdkCallResult, SdkRequest } from "../../../shared/domain/sdk-call.ts";
import { metadataRefusal } from "../../../shared/domain/sdk-metadata.ts";
import type { GameServer } from "../../../shared/protos/generated/sdk_pb.ts";
import type { GameServerView } from "../../../shared/sdk/view.ts";
import type { Clock } from "../../../shared/support/clock.ts";
import { type Deliver, Mirror } from "../mirror.ts";
import type { CountQuery, Sdk } from "../sdk.ts";
import { namesOfQuery, namesOfRequest } from "./checklist.ts";
import type { LocalServer } from "./default-server.ts";

const STATES = {
  ready: "Ready",
  allocate: "Allocated",
  reserve: "Reserved",
  shutdown: "Shutdown",
  unhealthy: "Unhealthy",
} as const;

/** The SDK of a server that lives in this process. Any state may follow any, and health is not judged. */
export class LocalSdk implements Sdk {
  /** The calls so far, as `--test` names them. */
  readonly seen = new Set<string>();
  readonly #mirror: Mirror;
  readonly #clock: Clock;
  readonly #logger: Logger;
  #server: LocalServer;
  #cancelReservation: (() => void) | undefined;

  constructor(server: LocalServer, clock: Clock, logger: Logger) {
    this.#mirror = new Mirror(clock);
    this.#clock = clock;
    this.#logger = logger;
    this.#server = server;
    this.#show(server.view);
  }

  replace(server: LocalServer): void {
    this.#cancelReservation?.();
    this.#server = server;
    this.#show(server.view);
  }

  stop(): void {
    this.#cancelReservation?.();
  }

  async read(): Promise<GameServer> {
    this.#note(["gameserver"]);
    return this.#versioned(await this.#mirror.read());
  }

  watch(deliver: Deliver): () => void {
    this.#note(["watch"]);
    return this.#mirror.watch((gameServer) => deliver(this.#versioned(gameServer)));
  }

  ping(): void {
    this.#note(["health"]);
  }

  async change(request: SdkRequest): Promise<void> {
    this.#logger.info({ request }, "the game asked for a change");
    if ("key" in request) this.#setMetadata(request);
    else this.#enter(STATES[request.kind]);
    if (request.kind === "reserve" && BigInt(request.seconds) > 0n) {
      this.#cancelReservation = this.#clock.after(Number(request.seconds) * 1_000, () => this.#enter("Ready"));
    }
    this.#note(namesOfRequest(request, this.#server.view));
  }

  async readCounts(query: CountQuery): Promise<Counts> {
    this.#note(namesOfQuery(query, this.#server.view));
    return this.#server.view.status;
  }

  async changeCounts(request: CountRequest): Promise<SdkCallResult> {
    const { view } = this.#server;
    const { counts, answer } = changeCounts(view.status, request);
    this.#logger.info({ request, refusal: answer.refusal }, "the game asked for a change");
    const players = counts.players ? { ...counts.players, count: String(counts.players.ids.length) } : null;
    this.#show({ ...view, status: { ...view.status, ...counts, players } });
    this.#note(namesOfRequest(request, this.#server.view));
    return answer;
  }

  #setMetadata(request: Extract<SdkRequest, { key: string }>): void {
    const { view } = this.#server;
    const field = request.kind === "label" ? "labels" : "annotations";
    const cause = metadataRefusal(request, view.objectMeta[field]);
    if (cause) this.#logger.warn({ cause }, "accepted here, but a stack would refuse it");
    const entries = { ...view.objectMeta[field], [SDK_KEY_PREFIX + request.key]: request.value };
    this.#show({ ...view, objectMeta: { ...view.objectMeta, [field]: entries } });
  }

  #enter(state: string): void {
    this.#cancelReservation?.();
    const { view } = this.#server;
    this.#show({ ...view, status: { ...view.status, state } });
  }

  #show(view: GameServerView): void {
    this.#server = { ...this.#server, view };
    // A copy that is not live is served at once, even if it has no address.
    this.#mirror.accept({ log: "", gameServer: view, position: 0, live: false, allocations: 0 });
  }

  /** The mirror gives a position in the log as the version, and there is no log here. */
  #versioned(gameServer: GameServer): GameServer {
    const { objectMeta } = gameServer;
    return {
      ...gameServer,
      objectMeta: objectMeta && { ...objectMeta, resourceVersion: this.#server.resourceVersion },
    };
  }

  #note(names: readonly string[]): void {
    for (const call of names) {
      this.#logger[this.seen.has(call) ? "debug" : "info"]({ call }, "call seen");
      this.seen.add(call);
    }
  }
}
