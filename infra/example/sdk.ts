// A client of the Agones SDK's REST API, made of Node's own modules. A game in any language can make the same requests.
import { type IncomingMessage, request } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";

/** The sidecar runs beside the game, and the game's environment names its port. */
const SIDECAR = { host: "127.0.0.1", port: process.env.AGONES_SDK_HTTP_PORT || "9358" };

// The API writes 64-bit numbers as text, and a part that is absent as null.
export interface Counter {
  count: string;
  capacity: string;
}

export interface List {
  capacity: string;
  values: string[];
}

export interface GameServer {
  object_meta: {
    name: string;
    namespace: string;
    uid: string;
    resource_version: string;
    generation: string;
    creation_timestamp: string;
    deletion_timestamp: string;
    annotations: Record<string, string>;
    labels: Record<string, string>;
  };
  spec: {
    health: { disabled: boolean; period_seconds: number; failure_threshold: number; initial_delay_seconds: number };
  };
  status: {
    state: string;
    address: string;
    addresses: { type: string; address: string }[];
    ports: { name: string; port: number }[];
    players: { count: string; capacity: string; ids: string[] } | null;
    counters: Record<string, Counter>;
    lists: Record<string, List>;
  };
}

/** Resolves once the response begins. Rejects with the sidecar's message if that refuses the request. */
async function send(method: string, path: string, body?: object): Promise<IncomingMessage> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const headers = { "content-type": "application/json" };
    const outgoing = request({ ...SIDECAR, method, path, headers }, resolve);
    outgoing.on("error", reject);
    outgoing.end(body && JSON.stringify(body));
  });
  if (response.statusCode === 200) return response;
  const { message } = (await json(response)) as { message: string };
  throw new Error(message);
}

async function call<Reply = void>(method: string, path: string, body?: object): Promise<Reply> {
  const response = await send(method, path, body);
  return (await json(response)) as Reply;
}

export const health = () => call("POST", "/health", {});
export const ready = () => call("POST", "/ready", {});
export const allocate = () => call("POST", "/allocate", {});
export const reserve = (seconds: number) => call("POST", "/reserve", { seconds });
export const shutdown = () => call("POST", "/shutdown", {});
export const setLabel = (key: string, value: string) => call("PUT", "/metadata/label", { key, value });
export const setAnnotation = (key: string, value: string) => call("PUT", "/metadata/annotation", { key, value });
export const getGameServer = () => call<GameServer>("GET", "/gameserver");

/** Calls `onChange` with the GameServer now and after each change, until the connection ends. */
export async function watchGameServer(onChange: (server: GameServer) => void): Promise<void> {
  const response = await send("GET", "/watch/gameserver");
  // The response has one JSON object a line.
  for await (const line of createInterface(response)) onChange(JSON.parse(line).result);
}

const counterPath = (name: string) => `/v1beta1/counters/${encodeURIComponent(name)}`;
export const getCounter = (name: string) => call<Counter>("GET", counterPath(name));
export const updateCounter = (name: string, change: { countDiff?: number; count?: number; capacity?: number }) =>
  call("PATCH", counterPath(name), change);

const listPath = (name: string) => `/v1beta1/lists/${encodeURIComponent(name)}`;
export const getList = (name: string) => call<List>("GET", listPath(name));
export const setListCapacity = (name: string, capacity: number) => call("PATCH", listPath(name), { capacity });
export const addListValue = (name: string, value: string) => call("POST", `${listPath(name)}:addValue`, { value });
export const removeListValue = (name: string, value: string) =>
  call("POST", `${listPath(name)}:removeValue`, { value });

export const getConnectedPlayers = () => call<{ list: string[] }>("GET", "/alpha/player/connected");
export const getPlayerCapacity = () => call<{ count: string }>("GET", "/alpha/player/capacity");
export const setPlayerCapacity = (count: number) => call("PUT", "/alpha/player/capacity", { count });
/** In the replies to these two, `bool` says whether the list of players has changed. */
export const playerConnect = (playerID: string) =>
  call<{ bool: boolean }>("POST", "/alpha/player/connect", { playerID });
export const playerDisconnect = (playerID: string) =>
  call<{ bool: boolean }>("POST", "/alpha/player/disconnect", { playerID });
