import { readFileSync } from "node:fs";
import type { Logger } from "pino";
import { WebSocket } from "ws";
import type { SdkCall } from "../../shared/domain/sdk-call.ts";
import { keepAlive } from "../../shared/sdk/heartbeat.ts";
import { type ConnectQuery, type GatewayMessage, SIDECAR_PATH } from "../../shared/sdk/protocol.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { Listeners } from "../../shared/support/listeners.ts";
import type { Options } from "./options.ts";

const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 2_000;
const HANDSHAKE_MS = 5_000;

const REFUSALS: Readonly<Record<number, string>> = {
  401: "the gateway does not accept the token",
  403: "the token is for another GameServer",
  502: "the api or proxy in between cannot reach the gateway",
  503: "the gateway cannot reach the log, is behind, or has a recovered log that lacks this GameServer",
};

export type LinkState = "starting" | "up" | "away";

/** The connection to the gateway, made again for ever. */
export class Link {
  readonly onMessage = new Listeners<GatewayMessage>();
  readonly onState = new Listeners<LinkState>();
  state: LinkState = "starting";
  /** Why it is not up. */
  trouble = "connecting to the gateway";
  readonly #options: Options;
  readonly #logger: Logger;
  readonly #greeting: () => ConnectQuery;
  #socket: WebSocket | undefined;
  #retry: NodeJS.Timeout | undefined;
  #retryMs = FIRST_RETRY_MS;
  #stopped = false;

  constructor(options: Options, logger: Logger, greeting: () => ConnectQuery) {
    this.#options = options;
    this.#logger = logger;
    this.#greeting = greeting;
  }

  connect(): void {
    try {
      this.#socket = this.#open();
    } catch (error) {
      this.#lost(messageOf(error));
    }
  }

  send(call: SdkCall): void {
    this.#socket?.send(JSON.stringify(call));
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#retry);
    this.#socket?.terminate();
    this.#enter("away");
  }

  #open(): WebSocket {
    const { origin, pathname } = this.#options.gatewayUrl;
    const url = `${origin}${pathname.replace(/\/+$/, "")}${SIDECAR_PATH}?${new URLSearchParams(this.#greeting())}`;
    // Read each time, because Kubernetes rotates it.
    const headers = { authorization: `Bearer ${readFileSync(this.#options.tokenFile, "utf8").trim()}` };
    const socket = new WebSocket(url, { headers, handshakeTimeout: HANDSHAKE_MS, perMessageDeflate: false });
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
    socket.once("close", (code) => this.#lost(cause ?? `the connection closed with code ${code}`));
    return socket;
  }

  #receive(message: GatewayMessage): void {
    if (this.#stopped) return;
    this.onMessage.emit(message);
    if (this.state === "up") return;
    this.#retryMs = FIRST_RETRY_MS;
    this.#logger.info("connected to the gateway");
    this.#enter("up");
  }

  #lost(cause: string): void {
    if (this.#stopped) return;
    if (this.state !== "away" || cause !== this.trouble) this.#logger.warn({ cause }, "the gateway is away; retrying");
    this.trouble = cause;
    this.#enter("away");
    // Jitter keeps a whole fleet from returning at the same instant.
    this.#retry = setTimeout(() => this.connect(), this.#retryMs * (0.5 + Math.random() / 2));
    this.#retryMs = Math.min(this.#retryMs * 2, LONGEST_RETRY_MS);
  }

  #enter(state: LinkState): void {
    if (this.state === state) return;
    this.state = state;
    this.onState.emit(state);
  }
}
