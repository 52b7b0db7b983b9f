import { STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";

/** Answers an HTTP upgrade request, such as a WebSocket's, with an error, and hangs up. */
export function refuseUpgrade(socket: Duplex, status: number, reason: string): void {
  const head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\ncontent-type: text/plain`;
  socket.end(`${head}\r\ncontent-length: ${Buffer.byteLength(reason)}\r\n\r\n${reason}`, () => socket.destroy());
}
