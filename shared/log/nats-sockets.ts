// Closes the NATS client's sockets when they fall silent, before the client gives up on them. Left to itself, nats 2.29
// - keeps the socket of a connect that timed out. If that connects later, its end is taken for that of the good one.
// - waits for a full socket to drain before it reconnects.
// - closes politely, so the kernel goes on offering the unsent bytes, and delivers them when the network heals.
// The client does not hand out its sockets, but Node announces each new one.
import { subscribe } from "node:diagnostics_channel";
import { createRequire } from "node:module";
import type { Socket } from "node:net";
import { dirname, sep } from "node:path";
import type { ConnectionOptions } from "nats";

const CLIENT_FOLDER = dirname(createRequire(import.meta.url).resolve("nats")) + sep;
/** A NATS server sends a greeting as soon as a client connects. */
const GREETING_WITHIN_MS = 2_000;
/** Two pings fit into the silence that is allowed. A socket with a feed also gets a heartbeat each second. */
const PING_MS = 2_000;
const CHECK_EVERY_MS = 1_000;
/** Silence is counted in checks and not in time, so that a pause of this process is not held against the server. */
const MAX_SILENT_CHECKS = 5;

/** Pings keep a sound socket from being silent, and the client's own limits come later than ours. */
export const SOCKET_OPTIONS: ConnectionOptions = {
  pingInterval: PING_MS,
  maxPingOut: 10,
  timeout: (MAX_SILENT_CHECKS + 2) * CHECK_EVERY_MS,
};

/** Closes the socket and drops its unsent bytes. */
function reset(socket: Socket): void {
  // A socket that has been ended cannot be reset.
  if (socket.writable) socket.resetAndDestroy();
  else socket.destroy();
}

function closeWhenSilent(socket: Socket): void {
  setTimeout(() => {
    if (socket.bytesRead === 0) socket.destroy(new Error(`no greeting within ${GREETING_WITHIN_MS} ms`));
  }, GREETING_WITHIN_MS).unref();
  let bytesRead = 0;
  let silentChecks = 0;
  const timer = setInterval(() => {
    silentChecks = socket.bytesRead === bytesRead ? silentChecks + 1 : 0;
    bytesRead = socket.bytesRead;
    if (socket.destroyed) clearInterval(timer);
    else if (silentChecks === MAX_SILENT_CHECKS) reset(socket);
  }, CHECK_EVERY_MS).unref();
}

let isWatching = false;

/** Watches every NATS connection that this process makes from now on. Each must use `SOCKET_OPTIONS`. */
export function watchNatsSockets(): void {
  if (isWatching) return;
  isWatching = true;
  subscribe("net.client.socket", (message) => {
    // Node calls this from within the call that makes the socket, so the stack tells whose it is. The address would
    // not: it may be a name that is yet to be resolved, and its port may be another service's too.
    if (new Error().stack?.includes(CLIENT_FOLDER)) closeWhenSilent((message as { socket: Socket }).socket);
  });
}
