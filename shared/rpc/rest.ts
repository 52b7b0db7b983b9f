// The REST side of a gRPC service, on plain node:http so that the sidecar stays small.
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Http2ServerRequest, Http2ServerResponse } from "node:http2";
import { create, type DescMessage, type MessageInitShape, type MessageShape } from "@bufbuild/protobuf";
import { Code, RpcError, toRpcError } from "./errors.ts";
import { messageFromJson, messageToJson, parseJson } from "./json.ts";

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
    const left = () => reject(new RpcError(Code.Cancelled, "the caller left before sending the whole body"));
    // Over HTTP/2, a body that is cut short ends like any other, after `aborted`.
    request.once("error", left);
    request.once("aborted", left);
  });
}

/** A byte-order mark is dropped. */
function textOf(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new RpcError(Code.InvalidArgument, "the body is not valid UTF-8");
  }
}

export const readBody = async (request: HttpRequest, maxBytes: number): Promise<string> =>
  textOf(await readBytes(request, maxBytes));

/** No body means an empty message. */
export function messageIn<Schema extends DescMessage>(body: Uint8Array, schema: Schema): MessageShape<Schema> {
  const text = textOf(body);
  return text.trim() === "" ? create(schema) : messageFromJson(schema, parseJson(text));
}

/** The Content-Type is not checked. */
export async function readMessage<Schema extends DescMessage>(
  request: HttpRequest,
  schema: Schema,
  maxBytes: number,
): Promise<MessageShape<Schema>> {
  return messageIn(await readBytes(request, maxBytes), schema);
}

export function send(response: HttpResponse, status: number, contentType: string, body: string): void {
  response.writeHead(status, { "content-type": contentType, "content-length": Buffer.byteLength(body) });
  response.end(body);
  const { req: request } = response;
  if (!request.complete) setTimeout(() => request.complete || request.destroy(), LINGER_MS).unref();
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

/** The path without its query, not decoded. */
export const pathOf = (request: HttpRequest): string => request.url?.split("?", 1)[0] ?? "";

/** Aborts if the caller disconnects before it has been answered. */
export function callerSignal(response: HttpResponse): AbortSignal {
  const caller = new AbortController();
  response.once("close", () => response.writableEnded || caller.abort());
  return caller.signal;
}

/** Gives the requests under way `graceMs` to finish. */
export function closeHttp(server: Server, graceMs: number): Promise<void> {
  return new Promise((resolve) => {
    const deadline = setTimeout(() => server.closeAllConnections(), graceMs);
    // A kept-alive connection that falls idle after `close` would otherwise stay until the deadline.
    const sweep = setInterval(() => server.closeIdleConnections(), 20);
    server.close(() => {
      clearTimeout(deadline);
      clearInterval(sweep);
      resolve();
    });
  });
}
