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
/** A NATS server speaks first. */
const GREETING_WITHIN_MS = 2_000;
const PING_MS = 1_000;
const LOOK_MS = 500;
/** Counted in looks, so that a pause of this process is not held against the server. */
const SILENT_LOOKS = 10;

/** Pings keep a sound socket from being silent, and the client's own limits come later than ours. */
export const SOCKET_OPTIONS: ConnectionOptions = {
  pingInterval: PING_MS,
  maxPingOut: 10,
  timeout: (SILENT_LOOKS + 2) * LOOK_MS,
};

/** Drops what is unsent. */
function reset(socket: Socket): void {
  // One that has been ended cannot be reset.
  if (socket.writable) socket.resetAndDestroy();
  else socket.destroy();
}

function closeWhenSilent(socket: Socket): void {
  setTimeout(() => {
    if (socket.bytesRead === 0) socket.destroy(new Error(`no greeting within ${GREETING_WITHIN_MS} ms`));
  }, GREETING_WITHIN_MS).unref();
  let bytesRead = 0;
  let silentLooks = 0;
  const looking = setInterval(() => {
    silentLooks = socket.bytesRead === bytesRead ? silentLooks + 1 : 0;
    bytesRead = socket.bytesRead;
    if (socket.destroyed) clearInterval(looking);
    else if (silentLooks === SILENT_LOOKS) reset(socket);
  }, LOOK_MS).unref();
}

let watching = false;

/** From now on, for every NATS connection of this process. Each must have `SOCKET_OPTIONS`. */
export function watchNatsSockets(): void {
  if (watching) return;
  watching = true;
  subscribe("net.client.socket", (message) => {
    // Node calls this from within the call that makes the socket. An address would not tell whose it is: it may be
    // a name that is yet to be resolved, and its port may be another service's too.
    if (new Error().stack?.includes(CLIENT_FOLDER)) closeWhenSilent((message as { socket: Socket }).socket);
  });
}
