import { readFileSync } from "node:fs";
import type { Logger } from "pino";
import { WebSocket } from "ws";
import type { SdkCall } from "../../shared/domain/sdk-call.ts";
import { keepAlive } from "../../shared/sdk/heartbeat.ts";
import { type ConnectQuery, type GatewayMessage, SIDECAR_PATH } from "../../shared/sdk/protocol.ts";
import { Listeners } from "../../shared/support/async.ts";
import { messageOf } from "../../shared/support/errors.ts";
import type { Options } from "./options.ts";

const FIRST_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 2_000;
const HANDSHAKE_TIMEOUT_MS = 5_000;

/** What each HTTP status of a refused handshake means. */
const REFUSALS: Readonly<Record<number, string>> = {
  401: "the gateway does not accept the token",
  403: "the token is for another GameServer",
  502: "the api or proxy in between cannot reach the gateway",
  503: "the gateway cannot reach the log, is behind, or has a recovered log that lacks this GameServer",
};

export type ConnectionState = "starting" | "up" | "away";

/** The connection to the gateway, which reconnects for ever, with back-off. */
export class GatewayConnection {
  readonly onMessage = new Listeners<GatewayMessage>();
  readonly onState = new Listeners<ConnectionState>();
  state: ConnectionState = "starting";
  /** Why it is not up. */
  downReason = "connecting to the gateway";
  readonly #options: Options;
  readonly #logger: Logger;
  readonly #connectQuery: () => ConnectQuery;
  #socket: WebSocket | undefined;
  #retryTimer: NodeJS.Timeout | undefined;
  #backoffMs = FIRST_BACKOFF_MS;
  #stopped = false;

  constructor(options: Options, logger: Logger, connectQuery: () => ConnectQuery) {
    this.#options = options;
    this.#logger = logger;
    this.#connectQuery = connectQuery;
  }

  connect(): void {
    try {
      this.#socket = this.#open();
    } catch (error) {
      this.#onClosed(messageOf(error));
    }
  }

  send(call: SdkCall): void {
    this.#socket?.send(JSON.stringify(call));
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#retryTimer);
    this.#socket?.terminate();
    this.#setState("away");
  }

  #open(): WebSocket {
    const { origin, pathname } = this.#options.gatewayUrl;
    const base = origin + pathname.replace(/\/+$/, "");
    const url = `${base}${SIDECAR_PATH}?${new URLSearchParams(this.#connectQuery())}`;
    // The token is read each time, because Kubernetes rotates it.
    const headers = { authorization: `Bearer ${readFileSync(this.#options.tokenFile, "utf8").trim()}` };
    const socket = new WebSocket(url, { headers, handshakeTimeout: HANDSHAKE_TIMEOUT_MS, perMessageDeflate: false });
    let cause: string | undefined;
    const fail = (why: string) => {
      cause ??= why;
      socket.terminate();
    };
    socket.once("open", () => keepAlive(socket));
    socket.once("unexpected-response", (_request, { statusCode = 0 }) => {
      fail(REFUSALS[statusCode] ?? `the gateway answered with status ${statusCode}`);
    });
    socket.on("error", (error: NodeJS.ErrnoException) => fail(error.message || String(error.code)));
    socket.on("message", (data) => {
      try {
        this.#receive(JSON.parse(String(data)));
      } catch {
        fail("the gateway sent something other than JSON");
      }
    });
    socket.once("close", (code) => this.#onClosed(cause ?? `the connection closed with code ${code}`));
    return socket;
  }

  #receive(message: GatewayMessage): void {
    if (this.#stopped) return;
    this.onMessage.emit(message);
    if (this.state === "up") return;
    this.#backoffMs = FIRST_BACKOFF_MS;
    this.#logger.info("connected to the gateway");
    this.#setState("up");
  }

  #onClosed(cause: string): void {
    if (this.#stopped) return;
    if (this.state !== "away" || cause !== this.downReason)
      this.#logger.warn({ cause }, "the gateway is away; retrying");
    this.downReason = cause;
    this.#setState("away");
    // Jitter keeps a whole fleet from returning at the same instant.
    this.#retryTimer = setTimeout(() => this.connect(), this.#backoffMs * (0.5 + Math.random() / 2));
    this.#backoffMs = Math.min(this.#backoffMs * 2, MAX_BACKOFF_MS);
  }

  #setState(state: ConnectionState): void {
    if (this.state === state) return;
    this.state = state;
    this.onState.emit(state);
  }
}
