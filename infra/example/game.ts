// A game server with no game in it: each UDP datagram is a text command, and most make one call of the Agones SDK.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createRequire } from "node:module";
import { parseArgs } from "node:util";
import type { AgonesSDK } from "@google-cloud/agones-sdk/src/agonesSDK.js";

const HEALTH_EVERY_MS = 500;
const RETRY_MS = 1_000;
const LAST_ANSWERS_MS = 5_000;
const MAX_REPLY_BYTES = 65_000;

const apiServer = process.env.KUBERNETES_SERVICE_HOST;
const everyAddress = apiServer?.includes(":") ? "::" : "0.0.0.0";

const { values: options } = parseArgs({
  options: {
    // Anyone who reaches the port can stop the server, so outside a cluster only this machine may.
    host: {
      type: "string",
      default: process.env.GAME_HOST || (apiServer ? everyAddress : "127.0.0.1"),
    },
    port: { type: "string", default: process.env.PORT || "7654" },
    "no-ready": { type: "boolean", default: false },
  },
});

interface Beta
  extends Record<"getCounterCount" | "getCounterCapacity" | "getListCapacity" | "getListValues", BetaCall<[]>>,
    Record<
      "incrementCounter" | "decrementCounter" | "setCounterCount" | "setCounterCapacity" | "setListCapacity",
      BetaCall<[number]>
    >,
    Record<"appendListValue" | "deleteListValue", BetaCall<[string]>> {}
type BetaCall<Rest extends unknown[]> = (name: string, ...rest: Rest) => Promise<unknown>;

// The package's types declare a default export that its CommonJS code does not have, and leave out `beta`.
const Sdk: typeof AgonesSDK = createRequire(import.meta.url)("@google-cloud/agones-sdk");
const sdk = new Sdk() as AgonesSDK & { beta: Beta };
const causeOf = (error: unknown) => (error instanceof Error ? error.message : String(error));
const pause = () => new Promise((resolve) => setTimeout(resolve, RETRY_MS));

let healthy = true;
let watching = false;

function watch(): void {
  sdk.watchGameServer(
    (server) => console.log(`watch: ${JSON.stringify(server)}`),
    () => pause().then(watch),
  );
}

function wholeNumber(text: string, max: number): number {
  if (!/^\d+$/.test(text) || Number(text) > max) throw new Error(`give a whole number from 0 to ${max}`);
  return Number(text);
}

function keyAndValue(text: string): [string, string] {
  const [key, value] = splitWord(text);
  if (!key) throw new Error("give a key and a value");
  return [key, value];
}

function splitWord(text: string): [string, string] {
  const end = text.search(/\s|$/);
  return [text.slice(0, end), text.slice(end).trim()];
}

/** Without `text`, the command is acknowledged. */
type Answer = { text?: string; exitCode?: number };
const acknowledged = (): Answer => ({});
const shown = (value: unknown): Answer => ({ text: JSON.stringify(value) });
const amount = (text: string): number => wholeNumber(text, Number.MAX_SAFE_INTEGER);

/** A command of the form NAME VALUE. */
const named = (call: (name: string, value: string) => Promise<unknown>) => (rest: string) =>
  call(...keyAndValue(rest)).then(acknowledged);

const commands = new Map<string, (rest: string) => Answer | Promise<Answer>>(
  Object.entries({
    READY: () => sdk.ready().then(acknowledged),
    ALLOCATE: () => sdk.allocate().then(acknowledged),
    RESERVE: (seconds: string) => sdk.reserve(wholeNumber(seconds, 2 ** 31 - 1)).then(acknowledged),
    LABEL: (rest: string) => sdk.setLabel(...keyAndValue(rest)).then(acknowledged),
    ANNOTATION: (rest: string) => sdk.setAnnotation(...keyAndValue(rest)).then(acknowledged),
    GAMESERVER: async () => ({ text: JSON.stringify(await sdk.getGameServer()) }),
    COUNTER: async (name: string) =>
      shown({ count: await sdk.beta.getCounterCount(name), capacity: await sdk.beta.getCounterCapacity(name) }),
    INCREMENT: named((name, by) => sdk.beta.incrementCounter(name, amount(by))),
    DECREMENT: named((name, by) => sdk.beta.decrementCounter(name, amount(by))),
    SET_COUNT: named((name, count) => sdk.beta.setCounterCount(name, amount(count))),
    COUNTER_CAPACITY: named((name, capacity) => sdk.beta.setCounterCapacity(name, amount(capacity))),
    LIST: async (name: string) =>
      shown({ values: await sdk.beta.getListValues(name), capacity: await sdk.beta.getListCapacity(name) }),
    APPEND: named((name, value) => sdk.beta.appendListValue(name, value)),
    REMOVE: named((name, value) => sdk.beta.deleteListValue(name, value)),
    LIST_CAPACITY: named((name, capacity) => sdk.beta.setListCapacity(name, amount(capacity))),
    PLAYERS: async () =>
      shown({ ids: await sdk.alpha.getConnectedPlayers(), capacity: await sdk.alpha.getPlayerCapacity() }),
    CONNECT: (id: string) => sdk.alpha.playerConnect(id).then(shown),
    DISCONNECT: (id: string) => sdk.alpha.playerDisconnect(id).then(shown),
    PLAYER_CAPACITY: (capacity: string) => sdk.alpha.setPlayerCapacity(amount(capacity)).then(acknowledged),
    WATCH() {
      if (!watching) watch();
      watching = true;
      return {};
    },
    SHUTDOWN: () => sdk.shutdown().then(acknowledged),
    EXIT: () => sdk.shutdown().then(() => ({ exitCode: 0 })),
    UNHEALTHY() {
      healthy = false;
      return {};
    },
    CRASH: (code: string) => ({ exitCode: wholeNumber(code || "1", 255) }),
    HELP: () => ({
      text:
        "READY, ALLOCATE, RESERVE SECONDS, LABEL KEY VALUE, ANNOTATION KEY VALUE, GAMESERVER, WATCH, " +
        "COUNTER NAME, INCREMENT NAME N, DECREMENT NAME N, SET_COUNT NAME N, COUNTER_CAPACITY NAME N, " +
        "LIST NAME, APPEND NAME VALUE, REMOVE NAME VALUE, LIST_CAPACITY NAME N, " +
        "PLAYERS, CONNECT ID, DISCONNECT ID, PLAYER_CAPACITY N, " +
        "SHUTDOWN, EXIT, UNHEALTHY, CRASH [CODE], HELP",
    }),
  }),
);

async function answer(line: string): Promise<Answer> {
  const [word, rest] = splitWord(line);
  try {
    return (await commands.get(word)?.(rest)) ?? {};
  } catch (error) {
    return { text: `ERROR: ${causeOf(error)}` };
  }
}

async function persistently(call: () => Promise<unknown>): Promise<void> {
  for (;;) {
    try {
      await call();
      return;
    } catch (error) {
      console.log(`waiting for the sidecar: ${causeOf(error)}`);
      await pause();
    }
  }
}

const socket = createSocket(options.host.includes(":") ? "udp6" : "udp4");
let unanswered = 0;
let stopping = false;

// The SIGTERM that a SHUTDOWN leads to can overtake the SDK's answer to it.
process.on("SIGTERM", () => {
  if (unanswered === 0) process.exit(0);
  console.log("stopping once the open commands are answered");
  stopping = true;
  setTimeout(() => process.exit(0), LAST_ANSWERS_MS);
});

socket.on("message", async (datagram, sender) => {
  // Sending to port 0 throws.
  if (sender.port === 0) return;
  unanswered += 1;
  const line = datagram.toString().trim();
  const { text = `ACK: ${line}`, exitCode } = await answer(line);
  const reply = Buffer.byteLength(text) > MAX_REPLY_BYTES ? "ERROR: the answer does not fit in a datagram" : text;
  socket.send(`${reply}\n`, sender.port, sender.address, (error) => {
    if (error) console.log(`cannot answer: ${error.message}`);
    unanswered -= 1;
    if (exitCode !== undefined) {
      console.log(`exiting with code ${exitCode}, as a player asked`);
      process.exit(exitCode);
    }
    if (stopping && unanswered === 0) process.exit(0);
  });
});
await once(socket.bind(wholeNumber(options.port, 65_535), options.host), "listening");
console.log(`listening on UDP ${options.host}:${socket.address().port}`);

await persistently(() => sdk.connect());
// Without a callback the SDK throws when a ping fails, and the sidecar's crash would become the game's.
const ping = () => healthy && sdk.health(() => {});
ping();
setInterval(ping, HEALTH_EVERY_MS);
if (!options["no-ready"]) await persistently(() => sdk.ready());
