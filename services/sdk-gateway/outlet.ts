import type { WebSocket } from "ws";
import type { GatewayMessage } from "../../shared/sdk/protocol.ts";

/** A sidecar that falls this far behind skips copies, and gets the newest once it has read on. */
export const MAX_UNSENT_BYTES = 8 * 1024 * 1024;

/** What is on its way to one sidecar. It holds a bounded amount, however large the server or slow the sidecar. */
export class Outlet {
  readonly #socket: WebSocket;
  /** At most the newest copy, and then the answer to the one call. */
  #held: GatewayMessage[] = [];
  #lastBytes = 0;

  constructor(socket: WebSocket) {
    this.#socket = socket;
  }

  /** The sidecar has not been sent all that it should know. */
  get isHolding(): boolean {
    return this.#held.length > 0;
  }

  /** A sidecar can call again only once it has been sent the answer. */
  get holdsAnswer(): boolean {
    return this.#held.some(({ type }) => type === "answer");
  }

  /** Only pongs, to a peer that pings and never reads, can pile up beyond the last message. */
  get isFlooded(): boolean {
    return this.#socket.bufferedAmount > 2 * MAX_UNSENT_BYTES + this.#lastBytes;
  }

  send(message: GatewayMessage): void {
    if (message.type === "waiting" && this.isHolding) return;
    if (message.type === "answer") this.#held.push(message);
    else this.#held = [message, ...this.#held.filter(({ type }) => type === "answer")];
    this.#flush();
  }

  #flush(): void {
    while (this.#socket.readyState === this.#socket.OPEN && this.#socket.bufferedAmount <= MAX_UNSENT_BYTES) {
      const message = this.#held.shift();
      if (!message) return;
      const text = JSON.stringify(message);
      this.#lastBytes = Buffer.byteLength(text);
      this.#socket.send(text, () => this.#flush());
    }
  }
}
