import type { Logger } from "pino";
import { SDK_KEY_PREFIX } from "../../../shared/agones/names.ts";
import { type Counts, changeCounts } from "../../../shared/domain/counts.ts";
import type { CountRequest, SdkCallResult, SdkRequest } from "../../../shared/domain/sdk-call.ts";
import { metadataRefusal } from "../../../shared/domain/sdk-call.ts";
import type { GameServer } from "../../../shared/protos/generated/sdk_pb.ts";
import type { GameServerView } from "../../../shared/sdk/view.ts";
import type { Clock } from "../../../shared/support/clock.ts";
import type { CountQuery, Sdk } from "../sdk.ts";
import { type SendToWatcher, ServerCache } from "../server-cache.ts";
import { namesOfQuery, namesOfRequest } from "./checklist.ts";

export interface LocalServer {
  view: GameServerView;
  resourceVersion: string;
}

/** What Agones's local mode serves. Games' own tests rely on these values. */
export const defaultServer = (uid: string, nowMs: number): LocalServer => ({
  resourceVersion: "v1",
  view: {
    objectMeta: {
      name: "local",
      namespace: "default",
      uid,
      generation: "1",
      creationTimestamp: String(Math.floor(nowMs / 1_000)),
      deletionTimestamp: "0",
      annotations: { annotation: "true" },
      labels: { islocal: "true" },
    },
    spec: { health: { disabled: false, periodSeconds: 3, failureThreshold: 5, initialDelaySeconds: 10 } },
    status: {
      state: "Ready",
      address: "127.0.0.1",
      addresses: [],
      ports: [{ name: "default", port: 7777 }],
      players: null,
      counters: { rooms: { count: "1", capacity: "10" } },
      lists: { players: { capacity: "100", values: ["test0", "test1", "test2"] } },
    },
  },
});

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
  readonly #cache: ServerCache;
  readonly #clock: Clock;
  readonly #logger: Logger;
  #server: LocalServer;
  #cancelReservation: (() => void) | undefined;

  constructor(server: LocalServer, clock: Clock, logger: Logger) {
    this.#cache = new ServerCache(clock);
    this.#clock = clock;
    this.#logger = logger;
    this.#server = server;
    this.#publish(server.view);
  }

  replace(server: LocalServer): void {
    this.#cancelReservation?.();
    this.#server = server;
    this.#publish(server.view);
  }

  stop(): void {
    this.#cancelReservation?.();
  }

  async read(): Promise<GameServer> {
    this.#recordCalls(["gameserver"]);
    return this.#withResourceVersion(await this.#cache.read());
  }

  watch(send: SendToWatcher): () => void {
    this.#recordCalls(["watch"]);
    return this.#cache.watch((gameServer) => send(this.#withResourceVersion(gameServer)));
  }

  ping(): void {
    this.#recordCalls(["health"]);
  }

  async change(request: SdkRequest): Promise<void> {
    this.#logger.info({ request }, "the game asked for a change");
    if ("key" in request) this.#setMetadata(request);
    else this.#setState(STATES[request.kind]);
    if (request.kind === "reserve" && BigInt(request.seconds) > 0n) {
      this.#cancelReservation = this.#clock.after(Number(request.seconds) * 1_000, () => this.#setState("Ready"));
    }
    this.#recordCalls(namesOfRequest(request, this.#server.view));
  }

  async readCounts(query: CountQuery): Promise<Counts> {
    this.#recordCalls(namesOfQuery(query, this.#server.view));
    return this.#server.view.status;
  }

  async changeCounts(request: CountRequest): Promise<SdkCallResult> {
    const { view } = this.#server;
    const { counts, answer } = changeCounts(view.status, request);
    this.#logger.info({ request, refusal: answer.refusal }, "the game asked for a change");
    const players = counts.players ? { ...counts.players, count: String(counts.players.ids.length) } : null;
    this.#publish({ ...view, status: { ...view.status, ...counts, players } });
    this.#recordCalls(namesOfRequest(request, this.#server.view));
    return answer;
  }

  #setMetadata(request: Extract<SdkRequest, { key: string }>): void {
    const { view } = this.#server;
    const field = request.kind === "label" ? "labels" : "annotations";
    const cause = metadataRefusal(request, view.objectMeta[field]);
    if (cause) this.#logger.warn({ cause }, "accepted here, but a stack would refuse it");
    const entries = { ...view.objectMeta[field], [SDK_KEY_PREFIX + request.key]: request.value };
    this.#publish({ ...view, objectMeta: { ...view.objectMeta, [field]: entries } });
  }

  #setState(state: string): void {
    this.#cancelReservation?.();
    const { view } = this.#server;
    this.#publish({ ...view, status: { ...view.status, state } });
  }

  #publish(view: GameServerView): void {
    this.#server = { ...this.#server, view };
    // A server that is not live is served at once, even if it has no address.
    this.#cache.accept({ log: "", gameServer: view, position: 0, live: false, allocations: 0 });
  }

  /** The cache gives a position in the log as the version, and there is no log here. */
  #withResourceVersion(gameServer: GameServer): GameServer {
    const { objectMeta } = gameServer;
    return {
      ...gameServer,
      objectMeta: objectMeta && { ...objectMeta, resourceVersion: this.#server.resourceVersion },
    };
  }

  #recordCalls(names: readonly string[]): void {
    for (const call of names) {
      this.#logger[this.seen.has(call) ? "debug" : "info"]({ call }, "call seen");
      this.seen.add(call);
    }
  }
}
