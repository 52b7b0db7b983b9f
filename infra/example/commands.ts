// The text commands of the example game. Most make one call of the SDK.
import { setTimeout as delay } from "node:timers/promises";
import * as sdk from "./sdk.ts";

const REWATCH_MS = 1_000;

const HELP =
  "READY, ALLOCATE, RESERVE SECONDS, LABEL KEY VALUE, ANNOTATION KEY VALUE, GAMESERVER, WATCH, " +
  "COUNTER NAME, INCREMENT NAME N, DECREMENT NAME N, SET_COUNT NAME N, COUNTER_CAPACITY NAME N, " +
  "LIST NAME, APPEND NAME VALUE, REMOVE NAME VALUE, LIST_CAPACITY NAME N, " +
  "PLAYERS, CONNECT ID, DISCONNECT ID, PLAYER_CAPACITY N, " +
  "SHUTDOWN, EXIT, UNHEALTHY, CRASH [CODE], HELP";

export interface CommandResult {
  /** The reply. Without one, the command is only acknowledged. */
  text?: string;
  /** The game exits with this code once it has replied. */
  exitCode?: number;
}

/** What commands have switched on or off. */
export const switches = { isHealthy: true, isWatching: false };

export function wholeNumber(text: string, max = Number.MAX_SAFE_INTEGER): number {
  if (!/^\d+$/.test(text) || Number(text) > max) throw new Error(`give a whole number from 0 to ${max}`);
  return Number(text);
}

function splitFirstWord(text: string): [string, string] {
  const end = text.search(/\s|$/);
  return [text.slice(0, end), text.slice(end).trim()];
}

async function acknowledge(call: Promise<void>): Promise<CommandResult> {
  await call;
  return {};
}

const show = (value: unknown): CommandResult => ({ text: JSON.stringify(value) });

/** Makes a command of the form `COMMAND KEY VALUE`. */
const withKeyAndValue = (call: (key: string, value: string) => Promise<void>) => (rest: string) => {
  const [key, value] = splitFirstWord(rest);
  if (!key) throw new Error("give a key and a value");
  return acknowledge(call(key, value));
};

const COMMANDS: Record<string, (rest: string) => CommandResult | Promise<CommandResult>> = {
  READY: () => acknowledge(sdk.ready()),
  ALLOCATE: () => acknowledge(sdk.allocate()),
  RESERVE: (seconds) => acknowledge(sdk.reserve(wholeNumber(seconds, 2 ** 31 - 1))),
  LABEL: withKeyAndValue(sdk.setLabel),
  ANNOTATION: withKeyAndValue(sdk.setAnnotation),
  GAMESERVER: async () => show(inNodeSdkForm(await sdk.getGameServer())),
  WATCH() {
    if (!switches.isWatching) void keepWatching(printChange);
    switches.isWatching = true;
    return {};
  },

  async COUNTER(name) {
    const { count, capacity } = await sdk.getCounter(name);
    return show({ count: Number(count), capacity: Number(capacity) });
  },
  INCREMENT: withKeyAndValue((name, amount) => sdk.updateCounter(name, { countDiff: wholeNumber(amount) })),
  DECREMENT: withKeyAndValue((name, amount) => sdk.updateCounter(name, { countDiff: -wholeNumber(amount) })),
  SET_COUNT: withKeyAndValue((name, count) => sdk.updateCounter(name, { count: wholeNumber(count) })),
  COUNTER_CAPACITY: withKeyAndValue((name, capacity) => sdk.updateCounter(name, { capacity: wholeNumber(capacity) })),

  async LIST(name) {
    const { values, capacity } = await sdk.getList(name);
    return show({ values, capacity: Number(capacity) });
  },
  APPEND: withKeyAndValue(sdk.addListValue),
  REMOVE: withKeyAndValue(sdk.removeListValue),
  LIST_CAPACITY: withKeyAndValue((name, capacity) => sdk.setListCapacity(name, wholeNumber(capacity))),

  async PLAYERS() {
    const connected = await sdk.getConnectedPlayers();
    const capacity = await sdk.getPlayerCapacity();
    return show({ ids: connected.list, capacity: Number(capacity.count) });
  },
  CONNECT: async (id) => show((await sdk.playerConnect(id)).bool),
  DISCONNECT: async (id) => show((await sdk.playerDisconnect(id)).bool),
  PLAYER_CAPACITY: (capacity) => acknowledge(sdk.setPlayerCapacity(wholeNumber(capacity))),

  SHUTDOWN: () => acknowledge(sdk.shutdown()),
  async EXIT() {
    await sdk.shutdown();
    return { exitCode: 0 };
  },
  UNHEALTHY() {
    switches.isHealthy = false;
    return {};
  },
  CRASH: (code) => ({ exitCode: wholeNumber(code || "1", 255) }),
  HELP: () => ({ text: HELP }),
};

/** Never rejects. Anything that is not a command is only acknowledged. */
export async function runCommand(line: string): Promise<CommandResult> {
  const [word, rest] = splitFirstWord(line);
  const command = Object.hasOwn(COMMANDS, word) ? COMMANDS[word] : undefined;
  if (!command) return {};
  try {
    return await command(rest);
  } catch (error) {
    return { text: `ERROR: ${(error as Error).message}` };
  }
}

const printChange = (server: sdk.GameServer) => console.log(`watch: ${JSON.stringify(inNodeSdkForm(server))}`);

export async function keepWatching(onChange: (server: sdk.GameServer) => void): Promise<void> {
  for (;;) {
    try {
      await sdk.watchGameServer(onChange);
    } catch {
      // The sidecar may be restarting. A new watch begins with the GameServer as it is then.
    }
    await delay(REWATCH_MS);
  }
}

const sortedEntries = <Value>(map: Record<string, Value>) => Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));

/** The GameServer as Agones's SDK for Node gives it, which is the form that scripts expect of this game. */
function inNodeSdkForm({ object_meta: metadata, spec: { health }, status }: sdk.GameServer) {
  const { players } = status;
  return {
    objectMeta: {
      name: metadata.name,
      namespace: metadata.namespace,
      uid: metadata.uid,
      resourceVersion: metadata.resource_version,
      generation: Number(metadata.generation),
      creationTimestamp: Number(metadata.creation_timestamp),
      deletionTimestamp: Number(metadata.deletion_timestamp),
      annotationsMap: sortedEntries(metadata.annotations),
      labelsMap: sortedEntries(metadata.labels),
    },
    spec: {
      health: {
        disabled: health.disabled,
        periodSeconds: health.period_seconds,
        failureThreshold: health.failure_threshold,
        initialDelaySeconds: health.initial_delay_seconds,
      },
    },
    status: {
      state: status.state,
      address: status.address,
      addressesList: status.addresses,
      portsList: status.ports,
      players: players
        ? { count: Number(players.count), capacity: Number(players.capacity), idsList: players.ids }
        : undefined,
      countersMap: sortedEntries(status.counters).map(([name, { count, capacity }]) => [
        name,
        { count: Number(count), capacity: Number(capacity) },
      ]),
      listsMap: sortedEntries(status.lists).map(([name, { capacity, values }]) => [
        name,
        { capacity: Number(capacity), valuesList: values },
      ]),
    },
  };
}
