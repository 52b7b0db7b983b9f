// The REST routes of counters, lists and players.
import type { IncomingMessage, ServerResponse } from "node:http";
import type { DescMessage, MessageInitShape } from "@bufbuild/protobuf";
import {
  BoolSchema,
  CountSchema,
  EmptySchema,
  PlayerIDListSchema,
  PlayerIDSchema,
} from "../../shared/protos/generated/alpha_pb.ts";
import {
  AddListValueRequestSchema,
  CounterSchema,
  CounterUpdateRequestSchema,
  ListSchema,
  RemoveListValueRequestSchema,
} from "../../shared/protos/generated/beta_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import {
  callerSignal,
  methodsOf,
  parseJsonBody,
  parseMessage,
  queryOf,
  readBytes,
  routeOf,
  sendMessage,
  unknownPath,
  wrongVerb,
} from "../../shared/rpc/rest.ts";
import { quote } from "../../shared/support/quote.ts";
import { alphaCalls, betaCalls, countError, LIST_FIELDS } from "./count-calls.ts";
import { MAX_REQUEST_BYTES, type Sdk } from "./sdk.ts";

interface RouteRequest {
  /** What the path names. It overrides a name in the body. */
  name: string;
  body: Buffer;
  query: URLSearchParams;
  signal: AbortSignal;
}

interface Route {
  verb: string;
  path: RegExp;
  serve(request: RouteRequest, response: ServerResponse): Promise<void>;
}

const route = <Schema extends DescMessage>(
  verb: string,
  path: string,
  reply: Schema,
  call: (request: RouteRequest) => Promise<MessageInitShape<Schema>>,
): Route => ({
  verb,
  path: new RegExp(`^${path.replace("{name}", "([^/]+)")}$`),
  serve: async (request, response) => sendMessage(response, reply, await call(request)),
});

function decodePathSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new RpcError(Code.InvalidArgument, `${quote(segment)} in the path is not validly percent-encoded`);
  }
}

/** The mask is the query's, or else the keys of the body. */
function listUpdate({ name, body, query }: RouteRequest) {
  const list = { ...parseMessage(body, ListSchema), name };
  const json = parseJsonBody(body);
  const keys = Object.keys(json ?? {});
  const unknown = keys.find((key) => !LIST_FIELDS.includes(key));
  if (unknown !== undefined) throw new RpcError(Code.InvalidArgument, `a list has no field ${quote(unknown)}`);
  const given = query.get("update_mask") ?? query.get("updateMask");
  if (given === null && json !== undefined && keys.length === 0) {
    throw countError("invalid argument: the update mask is empty; give capacity or values");
  }
  return { list, updateMask: { paths: given?.split(",") ?? keys } };
}

function routesOf(sdk: Sdk): Route[] {
  const alpha = alphaCalls(sdk);
  const beta = betaCalls(sdk);
  return [
    route("POST", "/alpha/player/connect", BoolSchema, ({ body, signal }) =>
      alpha.playerConnect(parseMessage(body, PlayerIDSchema), signal),
    ),
    route("POST", "/alpha/player/disconnect", BoolSchema, ({ body, signal }) =>
      alpha.playerDisconnect(parseMessage(body, PlayerIDSchema), signal),
    ),
    route("PUT", "/alpha/player/capacity", EmptySchema, ({ body, signal }) =>
      alpha.setPlayerCapacity(parseMessage(body, CountSchema), signal),
    ),
    route("GET", "/alpha/player/capacity", CountSchema, alpha.getPlayerCapacity),
    route("GET", "/alpha/player/count", CountSchema, alpha.getPlayerCount),
    route("GET", "/alpha/player/connected", PlayerIDListSchema, alpha.getConnectedPlayers),
    route("GET", "/alpha/player/connected/{name}", BoolSchema, ({ name }) =>
      alpha.isPlayerConnected({ playerID: name }),
    ),
    route("GET", "/v1beta1/counters/{name}", CounterSchema, beta.getCounter),
    route("PATCH", "/v1beta1/counters/{name}", CounterSchema, ({ name, body, signal }) =>
      beta.updateCounter({ counterUpdateRequest: { ...parseMessage(body, CounterUpdateRequestSchema), name } }, signal),
    ),
    route("GET", "/v1beta1/lists/{name}", ListSchema, beta.getList),
    route("PATCH", "/v1beta1/lists/{name}", ListSchema, (request) =>
      beta.updateList(listUpdate(request), request.signal),
    ),
    route("POST", "/v1beta1/lists/{name}:addValue", ListSchema, ({ name, body, signal }) =>
      beta.addListValue({ ...parseMessage(body, AddListValueRequestSchema), name }, signal),
    ),
    route("POST", "/v1beta1/lists/{name}:removeValue", ListSchema, ({ name, body, signal }) =>
      beta.removeListValue({ ...parseMessage(body, RemoveListValueRequestSchema), name }, signal),
    ),
  ];
}

/** The handler rejects for a path or verb that is not among these. */
export function countsHandler(sdk: Sdk): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  const routes = routesOf(sdk);
  return async (request, response) => {
    const path = routeOf(request);
    const matching = routes.filter((candidate) => candidate.path.test(path));
    const found = matching.find(({ verb }) => methodsOf(request).includes(verb));
    if (!found) throw matching.length > 0 ? wrongVerb() : unknownPath();
    const signal = callerSignal(response);
    const body = await readBytes(request, MAX_REQUEST_BYTES);
    const name = decodePathSegment(found.path.exec(path)?.[1] ?? "");
    await found.serve({ name, body, query: queryOf(request), signal }, response);
  };
}
