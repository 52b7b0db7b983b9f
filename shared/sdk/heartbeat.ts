import type { WebSocket } from "ws";

export const HEARTBEAT_MS = 3_000;
/** Silence is counted in pings and not in time, so that a stall of our own is not held against the peer. */
const MAX_UNANSWERED_PINGS = 3;

/** Pings an open socket, and ends it once the peer has fallen silent. */
export function keepAlive(socket: WebSocket): void {
  let unansweredPings = 0;
  const onSignOfLife = () => {
    unansweredPings = 0;
  };
  const timer = setInterval(() => {
    unansweredPings += 1;
    if (unansweredPings <= MAX_UNANSWERED_PINGS) socket.ping();
    else socket.terminate();
  }, HEARTBEAT_MS);
  socket.on("pong", onSignOfLife).on("message", onSignOfLife);
  socket.once("close", () => clearInterval(timer));
}
