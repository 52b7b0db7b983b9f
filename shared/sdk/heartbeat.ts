import type { WebSocket } from "ws";

export const HEARTBEAT_MS = 3_000;
/** Counted in beats, not in time, so that a stall of our own is not held against the peer. */
const SILENT_BEATS = 3;

/** Pings an open socket, and ends it once the peer has fallen silent. */
export function keepAlive(socket: WebSocket): void {
  let silentBeats = 0;
  const heard = () => {
    silentBeats = 0;
  };
  const timer = setInterval(() => (silentBeats++ < SILENT_BEATS ? socket.ping() : socket.terminate()), HEARTBEAT_MS);
  socket.on("pong", heard).on("message", heard);
  socket.once("close", () => clearInterval(timer));
}
