import type { WebSocket } from "ws";
import type { GatewayMessage } from "../../shared/sdk/protocol.ts";

/** A sidecar that falls this far behind misses versions of its server, and gets the newest once it reads again. */
const MAX_UNSENT_BYTES = 8 * 1024 * 1024;

/** Sends messages to one sidecar. Its memory is bounded, however large the server is, or however slow the sidecar. */
export class SendBuffer {
  readonly #socket: WebSocket;
  /** Messages that wait for the socket: at most the newest version of the server, and then the answer to one call. */
  #held: GatewayMessage[] = [];
  #lastMessageBytes = 0;

  constructor(socket: WebSocket) {
    this.#socket = socket;
  }

  /** While this is true, the sidecar has not been sent all that it should know. */
  get isHoldingMessages(): boolean {
    return this.#held.length > 0;
  }

  /** A sidecar can call again only once it has been sent the answer. */
  get isHoldingAnswer(): boolean {
    return this.#held.some(({ type }) => type === "answer");
  }

  /** Only pongs can pile up this far, and only for a sidecar that sends pings and never reads. */
  get isFlooded(): boolean {
    return this.#socket.bufferedAmount > 2 * MAX_UNSENT_BYTES + this.#lastMessageBytes;
  }

  send(message: GatewayMessage): void {
    if (message.type === "waiting" && this.isHoldingMessages) return;
    if (message.type === "answer") {
      this.#held.push(message);
    } else {
      // The message replaces any older version of the server, and goes ahead of the answer.
      const answers = this.#held.filter(({ type }) => type === "answer");
      this.#held = [message, ...answers];
    }
    this.#flush();
  }

  #flush(): void {
    while (this.#socket.readyState === this.#socket.OPEN && this.#socket.bufferedAmount <= MAX_UNSENT_BYTES) {
      const message = this.#held.shift();
      if (!message) return;
      const text = JSON.stringify(message);
      this.#lastMessageBytes = Buffer.byteLength(text);
      this.#socket.send(text, () => this.#flush());
    }
  }
}
