// The SDK over REST, with its watch as chunked lines or as a WebSocket.
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import { type WebSocket, WebSocketServer } from "ws";
import type { SdkRequest } from "../../shared/domain/sdk-call.ts";
import {
  DurationSchema,
  EmptySchema,
  type GameServer,
  GameServerSchema,
  KeyValueSchema,
} from "../../shared/protos/generated/sdk_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import { endOfObject, messageFromJson, messageToJson } from "../../shared/rpc/json.ts";
import {
  callerSignal,
  errorBody,
  methodsOf,
  parseJsonBody,
  readBytes,
  readMessage,
  routeOf,
  sendError,
  sendJson,
  sendMessage,
  wrongVerb,
} from "../../shared/rpc/rest.ts";
import { http } from "../../shared/support/http.ts";
import { getOwn } from "../../shared/support/records.ts";
import { lenientServer, normalizeHandshake } from "./lenient-http.ts";
import { countsHandler } from "./rest-counts.ts";
import { MAX_REQUEST_BYTES, type Sdk } from "./sdk.ts";

const WATCH_PATH = "/watch/gameserver";
/** A watcher has nothing to say, though some send an empty request. */
const MAX_WATCHER_FRAME_BYTES = 4_096;
const MAX_PING_BYTES = 4_096;

type Handler = (sdk: Sdk, request: IncomingMessage, response: ServerResponse) => Promise<void>;

const watchMessage = (gameServer: GameServer): string =>
  JSON.stringify({ result: messageToJson(GameServerSchema, gameServer) });

const change =
  <Schema extends DescMessage>(schema: Schema, toRequest: (body: MessageShape<Schema>) => SdkRequest): Handler =>
  async (sdk, request, response) => {
    const signal = callerSignal(response);
    const body = await readMessage(request, schema, MAX_REQUEST_BYTES);
    await sdk.change(toRequest(body), signal);
    sendJson(response, 200, {});
  };

/**
 * Each JSON object in the body is a ping. It counts as soon as it arrives, since a game may keep one request open.
 * Resolves with the number of pings.
 */
async function readPings(request: IncomingMessage, ping: () => void): Promise<number> {
  let count = 0;
  const acceptPing = (bytes: Buffer) => {
    const json = parseJsonBody(bytes);
    if (json === undefined) return;
    // This throws unless the value is an object.
    messageFromJson(EmptySchema, json);
    count += 1;
    ping();
  };
  let unread = Buffer.alloc(0);
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    unread = Buffer.concat([unread, chunk]);
    for (;;) {
      const end = endOfObject(unread.subarray(0, MAX_PING_BYTES));
      if (end === undefined) break;
      acceptPing(unread.subarray(0, end));
      unread = unread.subarray(end);
    }
    if (unread.length > MAX_PING_BYTES) {
      throw new RpcError(Code.InvalidArgument, `a ping is longer than ${MAX_PING_BYTES} bytes`, 413);
    }
  }
  acceptPing(unread);
  return count;
}

const health: Handler = async (sdk, request, response) => {
  const pings = await readPings(request, () => sdk.ping());
  if (pings > 0) sendJson(response, 200, {});
  else response.writeHead(400, { "content-length": 0 }).end();
};

const getGameServer: Handler = async (sdk, request, response) => {
  await readBytes(request, MAX_REQUEST_BYTES);
  sendMessage(response, GameServerSchema, await sdk.read());
};

const watchOverHttp: Handler = async (sdk, request, response) => {
  await readBytes(request, MAX_REQUEST_BYTES);
  response.setHeader("content-type", "application/json");
  const stop = sdk.watch(
    (gameServer) => new Promise((resolve) => response.write(`${watchMessage(gameServer)}\n`, resolve)),
  );
  response.once("close", stop);
  if (response.closed) stop();
};

function watchOverWebSocket(sdk: Sdk, socket: WebSocket): void {
  socket.on("error", () => socket.terminate());
  try {
    const stop = sdk.watch((gameServer) => new Promise((resolve) => socket.send(watchMessage(gameServer), resolve)));
    socket.once("close", stop);
  } catch (error) {
    socket.send(JSON.stringify({ error: errorBody(error) }));
    socket.close();
  }
}

const ROUTES: Record<string, Record<string, Handler>> = {
  "/ready": { POST: change(EmptySchema, () => ({ kind: "ready" })) },
  "/allocate": { POST: change(EmptySchema, () => ({ kind: "allocate" })) },
  "/shutdown": { POST: change(EmptySchema, () => ({ kind: "shutdown" })) },
  "/reserve": { POST: change(DurationSchema, ({ seconds }) => ({ kind: "reserve", seconds: String(seconds) })) },
  "/metadata/label": { PUT: change(KeyValueSchema, ({ key, value }) => ({ kind: "label", key, value })) },
  "/metadata/annotation": { PUT: change(KeyValueSchema, ({ key, value }) => ({ kind: "annotation", key, value })) },
  "/health": { POST: health },
  "/gameserver": { GET: getGameServer },
  [WATCH_PATH]: { GET: watchOverHttp },
};

function router(sdk: Sdk): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  const serveCounts = countsHandler(sdk);
  return async (request, response) => {
    const verbs = getOwn(ROUTES, routeOf(request));
    if (!verbs) return serveCounts(request, response);
    const handler = methodsOf(request)
      .map((method) => getOwn(verbs, method))
      .find(Boolean);
    if (!handler) throw wrongVerb();
    await handler(sdk, request, response);
  };
}

/**
 * Node hands every request with an Upgrade header to the `upgrade` listener, unless this property says otherwise.
 * Some HTTP clients offer h2c with each call, and must be served as usual.
 */
class IncomingSdkMessage extends http.IncomingMessage {
  get upgrade(): boolean {
    const { connection = "", upgrade = "" } = this.headers;
    return /\bupgrade\b/i.test(connection) && /\bwebsocket\b/i.test(upgrade) && routeOf(this) === WATCH_PATH;
  }

  set upgrade(_offered: boolean) {}
}

export function restServer(sdk: Sdk): Server {
  const route = router(sdk);
  const sockets = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: MAX_WATCHER_FRAME_BYTES,
    skipUTF8Validation: true,
  });
  return lenientServer({ IncomingMessage: IncomingSdkMessage }, (request, response) => {
    route(request, response).catch((error: unknown) => sendError(response, error));
  }).on("upgrade", (request, socket, head) => {
    normalizeHandshake(request);
    sockets.handleUpgrade(request, socket, head, (opened) => watchOverWebSocket(sdk, opened));
  });
}
