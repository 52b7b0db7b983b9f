// The REST side of a gRPC service, on plain node:http so that the sidecar stays small.
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import { create, type DescMessage, type MessageInitShape, type MessageShape } from "@bufbuild/protobuf";
import { Code, RpcError, toRpcError } from "./errors.ts";
import { messageFromJson, messageToJson, parseJson } from "./json.ts";

/** Closing on a caller who is still sending would reset the connection before it has read why it was refused. */
const LINGER_MS = 2_000;

const utf8 = new TextDecoder("utf-8", { fatal: true });

function readBytes(request: IncomingMessage, maxBytes: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const refuse = () => reject(new RpcError(Code.InvalidArgument, `the body is larger than ${maxBytes} bytes`, 413));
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
    request.once("error", () => reject(new RpcError(Code.Cancelled, "the caller left before sending the whole body")));
  });
}

/** Refuses as soon as the body is known to exceed `maxBytes`. A byte-order mark is dropped. */
export async function readBody(request: IncomingMessage, maxBytes: number): Promise<string> {
  const bytes = await readBytes(request, maxBytes);
  try {
    return utf8.decode(bytes);
  } catch {
    throw new RpcError(Code.InvalidArgument, "the body is not valid UTF-8");
  }
}

/** No body means an empty message. The Content-Type is not checked. */
export async function readMessage<Schema extends DescMessage>(
  request: IncomingMessage,
  schema: Schema,
  maxBytes: number,
): Promise<MessageShape<Schema>> {
  const text = await readBody(request, maxBytes);
  return text.trim() === "" ? create(schema) : messageFromJson(schema, parseJson(text));
}

export function sendJson(response: ServerResponse, status: number, json: unknown): void {
  const body = JSON.stringify(json);
  response.writeHead(status, { "content-type": "application/json", "content-length": Buffer.byteLength(body) });
  response.end(body);
  const { req: request } = response;
  if (!request.complete) setTimeout(() => request.complete || request.destroy(), LINGER_MS).unref();
}

export function sendMessage<Schema extends DescMessage>(
  response: ServerResponse,
  schema: Schema,
  message: MessageInitShape<Schema>,
): void {
  sendJson(response, 200, messageToJson(schema, message));
}

export function errorBody(error: unknown): { code: number; message: string; details: [] } {
  const { code, message } = toRpcError(error);
  return { code, message, details: [] };
}

export function sendError(response: ServerResponse, error: unknown): void {
  if (response.headersSent) response.destroy();
  else sendJson(response, toRpcError(error).httpStatus, errorBody(error));
}

export const unknownPath = (): RpcError => new RpcError(Code.NotFound, "Not Found");
export const wrongVerb = (): RpcError => new RpcError(Code.Unimplemented, "Method Not Allowed");

/** The path without its query, not decoded. */
export const pathOf = (request: IncomingMessage): string => request.url?.split("?", 1)[0] ?? "";

/** Aborts if the caller disconnects before it has been answered. */
export function callerSignal(response: ServerResponse): AbortSignal {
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
