// A game server with no game in it. It does what every game must: listen on its port, send health pings, say that it is
// ready, and stop on SIGTERM. Each UDP datagram is a text command.
import { createSocket, type RemoteInfo } from "node:dgram";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { parseArgs } from "node:util";
import { keepWatching, runCommand, switches, wholeNumber } from "./commands.ts";
import * as sdk from "./sdk.ts";

const HEALTH_EVERY_MS = 500;
const RETRY_MS = 1_000;
const STOP_TIMEOUT_MS = 5_000;
const MAX_REPLY_BYTES = 65_000;

/** Anyone who reaches the port can stop the server, so outside a cluster only this machine may. */
function defaultHost(): string {
  const apiServer = process.env.KUBERNETES_SERVICE_HOST;
  if (!apiServer) return "127.0.0.1";
  return apiServer.includes(":") ? "::" : "0.0.0.0";
}

const { values: options } = parseArgs({
  options: {
    host: { type: "string", default: process.env.GAME_HOST || defaultHost() },
    port: { type: "string", default: process.env.PORT || "7654" },
    "no-ready": { type: "boolean", default: false },
    "crash-after-ready": { type: "string" },
    "crash-in-match": { type: "string" },
  },
});

const MAX_CRASH_DELAY_SECONDS = 86_400;
const delayMsIn = (text?: string) =>
  text === undefined ? undefined : wholeNumber(text, MAX_CRASH_DELAY_SECONDS) * 1_000;
const crashAfterReadyMs = delayMsIn(options["crash-after-ready"]);
const crashInMatchMs = delayMsIn(options["crash-in-match"]);

const socket = createSocket(options.host.includes(":") ? "udp6" : "udp4");
let openCommands = 0;
let isStopping = false;

async function onDatagram(datagram: Buffer, sender: RemoteInfo): Promise<void> {
  // Sending to port 0 throws.
  if (sender.port === 0) return;
  openCommands += 1;
  const line = datagram.toString().trim();
  const { text = `ACK: ${line}`, exitCode } = await runCommand(line);
  const reply = Buffer.byteLength(text) > MAX_REPLY_BYTES ? "ERROR: the answer does not fit in a datagram" : text;
  socket.send(`${reply}\n`, sender.port, sender.address, (error) => {
    if (error) console.log(`cannot answer: ${error.message}`);
    openCommands -= 1;
    if (exitCode !== undefined) {
      console.log(`exiting with code ${exitCode}, as a player asked`);
      process.exit(exitCode);
    }
    if (isStopping && openCommands === 0) process.exit(0);
  });
}

/** The SIGTERM that a SHUTDOWN leads to can overtake the SDK's answer to it, so open commands get time to finish. */
function onSigterm(): void {
  if (openCommands === 0) process.exit(0);
  console.log("stopping once the open commands are answered");
  isStopping = true;
  setTimeout(() => process.exit(0), STOP_TIMEOUT_MS);
}

async function sendHealthPings(): Promise<void> {
  while (switches.isHealthy) {
    // A ping that fails is ignored, or a crash of the sidecar would become a crash of the game.
    await sdk.health().catch(() => {});
    await delay(HEALTH_EVERY_MS);
  }
}

/** The sidecar may start later than the game. */
async function becomeReady(): Promise<void> {
  for (;;) {
    try {
      await sdk.ready();
      return;
    } catch (error) {
      console.log(`waiting for the sidecar: ${(error as Error).message}`);
      await delay(RETRY_MS);
    }
  }
}

/** Plays a bad build, for trying out rollouts. */
function crash(): never {
  console.log("crashing, as the arguments ask");
  process.exit(1);
}

process.on("SIGTERM", onSigterm);
socket.on("message", onDatagram);
await once(socket.bind(wholeNumber(options.port, 65_535), options.host), "listening");
console.log(`listening on UDP ${options.host}:${socket.address().port}`);

void sendHealthPings();
if (!options["no-ready"]) await becomeReady();
if (crashAfterReadyMs !== undefined) setTimeout(crash, crashAfterReadyMs);
if (crashInMatchMs !== undefined) {
  void keepWatching(({ status }) => {
    if (status.state === "Allocated") setTimeout(crash, crashInMatchMs);
  });
}
