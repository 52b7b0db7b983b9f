// Carries a sidecar's connections to the gateway. A container cannot reach this machine's loopback, where the gateway
// listens, but this machine can reach a published port. So the runtime calls the pod, and keeps one spare connection
// open for the sidecar's next. The two ends know each other by a key that the game does not have.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { connect as connectTls, createServer as createTlsServer } from "node:tls";

const TLS = { ciphers: "ECDHE-PSK-CHACHA20-POLY1305", maxVersion: "TLSv1.2" } as const;
const FIRST_RETRY_MS = 50;
const LONGEST_RETRY_MS = 1_000;
const RETRY_GROWTH = 1.2;
/** A spare connection can die unnoticed, as when a laptop sleeps, so it is replaced after this time. */
const SPARE_LIFE_MS = 30_000;
/** How long a sidecar's connection waits for the runtime. The sidecar then tries again. */
const WAIT_FOR_RUNTIME_MS = 2_000;
/** A sidecar needs one. The limit keeps a game from using up the runtime's sockets. */
const MAX_CONNECTIONS = 8;

export const tunnelKeyOf = (token: string): string => createHash("sha256").update(token).digest("hex");

function forward(from: Socket, to: Socket): void {
  from.setNoDelay().pipe(to);
  from.on("error", () => {}).on("close", () => to.destroySoon());
}

function join(a: Socket, b: Socket): void {
  forward(a, b);
  forward(b, a);
}

/** The end in the pod. The sidecar takes `sidecarPort` for the gateway's, and `listen` lets the runtime in. */
export async function openPodEnd(key: string) {
  const spares = new Set<Socket>();
  const waiting = new Set<Socket>();
  function add(socket: Socket, own: Set<Socket>, others: Set<Socket>): void {
    socket.on("error", () => {}).on("close", () => own.delete(socket));
    const other = [...others].at(-1);
    if (!other) return void own.add(socket);
    others.delete(other);
    join(socket, other);
  }
  const forSidecar = createServer((socket) => {
    add(socket, waiting, spares);
    setTimeout(() => waiting.has(socket) && socket.destroy(), WAIT_FOR_RUNTIME_MS).unref();
  });
  forSidecar.maxConnections = MAX_CONNECTIONS;
  const pskCallback = () => Buffer.from(key, "hex");
  const forRuntime = createTlsServer({ ...TLS, pskCallback }, (socket) => add(socket, spares, waiting));
  await once(forSidecar.listen(0, "127.0.0.1"), "listening");
  return {
    sidecarPort: (forSidecar.address() as AddressInfo).port,
    async listen(port: number, host: string): Promise<number> {
      await once(forRuntime.listen(port, host), "listening");
      return (forRuntime.address() as AddressInfo).port;
    },
    close(): void {
      forSidecar.close();
      forRuntime.close();
      for (const socket of [...spares, ...waiting]) socket.destroy();
    },
  };
}

export interface TunnelAddress {
  /** On this machine's loopback. */
  port: number;
  key: string;
}

function connectToGateway({ protocol, hostname, port }: URL): Socket {
  const host = hostname.replace(/^\[|\]$/g, "");
  const isSecure = protocol === "https:" || protocol === "wss:";
  return isSecure ? connectTls({ host, port: Number(port || 443) }) : connect({ host, port: Number(port || 80) });
}

/** The end in the runtime. It calls the pod until it is closed. */
export class RuntimeEnd {
  readonly address: TunnelAddress;
  readonly #gatewayUrl: URL;
  readonly #onFirstAnswer: () => void;
  readonly #sockets = new Set<Socket>();
  #hasAnswered = false;
  #isClosed = false;
  #retryMs = FIRST_RETRY_MS;
  #retryTimer: NodeJS.Timeout | undefined;

  constructor(address: TunnelAddress, gatewayUrl: URL, onFirstAnswer: () => void) {
    this.address = address;
    this.#gatewayUrl = gatewayUrl;
    this.#onFirstAnswer = onFirstAnswer;
    this.#openSpare();
  }

  get hasAnswered(): boolean {
    return this.#hasAnswered;
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#retryTimer);
    for (const socket of this.#sockets) socket.destroy();
  }

  #openSpare(): void {
    const { port, key } = this.address;
    const pskCallback = () => ({ psk: Buffer.from(key, "hex"), identity: "runtime" });
    // The key proves who the pod is, so there is no certificate with a name to check.
    const spare = connectTls({ ...TLS, host: "127.0.0.1", port, pskCallback, checkServerIdentity: () => undefined });
    let isUsed = false;
    this.#sockets.add(spare);
    spare.on("error", () => {}).setTimeout(SPARE_LIFE_MS, () => spare.destroy());
    spare.once("secureConnect", () => this.#onAnswer());
    spare.once("data", (first) => {
      isUsed = true;
      spare.setTimeout(0);
      const gateway = connectToGateway(this.#gatewayUrl);
      gateway.write(first);
      join(spare, gateway);
      this.#openSpare();
    });
    spare.once("close", () => {
      this.#sockets.delete(spare);
      if (isUsed || this.#isClosed) return;
      this.#retryTimer = setTimeout(() => this.#openSpare(), this.#retryMs);
      this.#retryMs = Math.min(this.#retryMs * RETRY_GROWTH, LONGEST_RETRY_MS);
    });
  }

  #onAnswer(): void {
    this.#retryMs = FIRST_RETRY_MS;
    if (this.#hasAnswered) return;
    this.#hasAnswered = true;
    this.#onFirstAnswer();
  }
}
