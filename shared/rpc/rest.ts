// The REST side of a gRPC service, on plain node:http so that the sidecar stays small.

import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Http2ServerRequest, Http2ServerResponse } from "node:http2";
import type { JsonValue } from "@bufbuild/protobuf";
import { create, type DescMessage, type MessageInitShape, type MessageShape } from "@bufbuild/protobuf";
import { Code, RpcError, toRpcError } from "./errors.ts";
import { endOfObject, messageFromJson, messageToJson, parseJson } from "./json.ts";

/** Closing on a caller who is still sending would reset the connection before it has read why it was refused. */
const LINGER_MS = 2_000;

export type HttpRequest = IncomingMessage | Http2ServerRequest;
export type HttpResponse = ServerResponse | Http2ServerResponse;

const utf8 = new TextDecoder("utf-8", { fatal: true });

export const tooLarge = (maxBytes: number): RpcError =>
  new RpcError(Code.InvalidArgument, `the body is larger than ${maxBytes} bytes`, 413);

/** Refuses as soon as the body is known to exceed `maxBytes`. */
export function readBytes(request: HttpRequest, maxBytes: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const refuse = () => reject(tooLarge(maxBytes));
    if (Number(request.headers["content-length"]) > maxBytes) return refuse();
    const chunks: Buffer[] = [];
    let size = 0;
    const collect = (chunk: Buffer) => {
      size += chunk.length;
      if (size <= maxBytes) {
        chunks.push(chunk);
        return;
      }
      chunks.length = 0;
      request.off("data", collect);
      refuse();
    };
    request.on("data", collect);
    request.once("end", () => resolve(Buffer.concat(chunks)));
    const callerLeft = () => reject(new RpcError(Code.Cancelled, "the caller left before sending the whole body"));
    // Over HTTP/2, a body that is cut short ends like any other, after `aborted`.
    request.once("error", callerLeft);
    request.once("aborted", callerLeft);
  });
}

/** A byte-order mark is dropped. */
function decodeUtf8(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new RpcError(Code.InvalidArgument, "the body is not valid UTF-8");
  }
}

/**
 * Parses only the first JSON object, since game engines send a NUL or a newline after it. Undefined for a blank body.
 */
export function parseJsonBody(body: Uint8Array): JsonValue | undefined {
  const text = decodeUtf8(body.subarray(0, endOfObject(body)));
  return /^[\s\0]*$/.test(text) ? undefined : parseJson(text);
}

/** No body means an empty message. */
export function parseMessage<Schema extends DescMessage>(body: Uint8Array, schema: Schema): MessageShape<Schema> {
  const json = parseJsonBody(body);
  return json === undefined ? create(schema) : messageFromJson(schema, json);
}

/** For routes that are not Agones's. It refuses unknown fields, and bytes after the object. */
export function parseMessageStrictly<Schema extends DescMessage>(
  body: Uint8Array,
  schema: Schema,
): MessageShape<Schema> {
  return messageFromJson(schema, parseJson(decodeUtf8(body).trim() || "{}"), "refuse");
}

/** The Content-Type is not checked. */
export async function readMessage<Schema extends DescMessage>(
  request: HttpRequest,
  schema: Schema,
  maxBytes: number,
): Promise<MessageShape<Schema>> {
  return parseMessage(await readBytes(request, maxBytes), schema);
}

export function send(response: HttpResponse, status: number, contentType: string, body: string): void {
  response.writeHead(status, { "content-type": contentType, "content-length": Buffer.byteLength(body) });
  response.end(body);
  const { req: request } = response;
  if (request.complete) return;
  setTimeout(() => {
    if (!request.complete) request.destroy();
  }, LINGER_MS).unref();
}

export const sendJson = (response: HttpResponse, status: number, json: unknown): void =>
  send(response, status, "application/json", JSON.stringify(json));

export function sendMessage<Schema extends DescMessage>(
  response: HttpResponse,
  schema: Schema,
  message: MessageInitShape<Schema>,
): void {
  sendJson(response, 200, messageToJson(schema, message));
}

export function errorBody(error: unknown): { code: number; message: string; details: [] } {
  const { code, message } = toRpcError(error);
  return { code, message, details: [] };
}

export function sendError(response: HttpResponse, error: unknown): void {
  if (response.headersSent) response.destroy();
  else sendJson(response, toRpcError(error).httpStatus, errorBody(error));
}

export const unknownPath = (): RpcError => new RpcError(Code.NotFound, "Not Found");
export const wrongVerb = (): RpcError => new RpcError(Code.Unimplemented, "Method Not Allowed");

/** The path without its query, not decoded. A client that expects a proxy puts the whole URL on the request line. */
export const pathOf = (request: HttpRequest): string =>
  /^(?:https?:\/\/[^/?]*)?([^?]*)/i.exec(request.url ?? "")?.[1] ?? "";

export const queryOf = (request: HttpRequest): URLSearchParams =>
  new URLSearchParams(/\?.*/s.exec(request.url ?? "")?.[0]);

/** The path as routes are matched against it: escapes of letters and punctuation are undone, but for `/` and `%`. */
export const routeOf = (request: HttpRequest): string =>
  pathOf(request)
    .replace(/%(?!2f|25)([2-7][\da-f])/gi, (_escape, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)))
    // Node reads UTF-8 that was sent unescaped as Latin-1.
    .replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`);

/** The methods that a request may mean. For grpc-gateway, a POST of a form can name another, or stand for a GET. */
export function methodsOf({ method = "", headers }: HttpRequest): string[] {
  if (method !== "POST" || headers["content-type"] !== "application/x-www-form-urlencoded") return [method];
  const override = headers["x-http-method-override"];
  return override ? [String(override).toUpperCase()] : ["POST", "GET"];
}

/** Aborts if the caller disconnects before it has been answered. */
export function callerSignal(response: HttpResponse): AbortSignal {
  const caller = new AbortController();
  response.once("close", () => {
    if (!response.writableEnded) caller.abort();
  });
  return caller.signal;
}

/** Gives the requests under way `graceMs` to finish. */
export function closeHttp(server: Server, graceMs: number): Promise<void> {
  return new Promise((resolve) => {
    const deadline = setTimeout(() => server.closeAllConnections(), graceMs);
    // A kept-alive connection that falls idle after `close` would otherwise stay until the deadline.
    const closeIdle = setInterval(() => server.closeIdleConnections(), 20);
    server.close(() => {
      clearTimeout(deadline);
      clearInterval(closeIdle);
      resolve();
    });
  });
}
