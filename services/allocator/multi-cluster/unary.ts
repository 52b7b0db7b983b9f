// One gRPC call. Client libraries give a broken connection and a refusal the same codes, and drop Agones's code 422.
import { type ClientHttp2Session, constants, type IncomingHttpHeaders } from "node:http2";
import { unescape as percentDecode } from "node:querystring";
import type { CancelSignal } from "../../../shared/support/cancellation.ts";
import { messageOf } from "../../../shared/support/errors.ts";

const PREFIX_BYTES = 5;
const MAX_REPLY_BYTES = 4 * 1024 * 1024;

export type Exchange =
  | { is: "replied"; message: Uint8Array }
  | { is: "status"; code: number; why: string }
  | { is: "unsent" | "lost"; why: string };

export interface UnaryCall {
  path: string;
  message: Uint8Array;
  headers?: Record<string, string>;
  timeoutMs: number;
  signal: CancelSignal;
}

function exchangeOf(fields: IncomingHttpHeaders, body: Buffer): Exchange | undefined {
  if (fields["grpc-status"] === undefined) return undefined;
  const code = Number(fields["grpc-status"]);
  if (code !== 0) return { is: "status", code, why: percentDecode(String(fields["grpc-message"] ?? `code ${code}`)) };
  const isWhole = body.length >= PREFIX_BYTES && body[0] === 0 && body.readUInt32BE(1) === body.length - PREFIX_BYTES;
  return isWhole
    ? { is: "replied", message: body.subarray(PREFIX_BYTES) }
    : { is: "lost", why: "the reply is malformed" };
}

export async function unary(session: ClientHttp2Session, call: UnaryCall): Promise<Exchange> {
  const { path, message, headers, timeoutMs, signal } = call;
  if (signal.aborted) return { is: "unsent", why: "the call was cancelled" };
  let stream: ReturnType<ClientHttp2Session["request"]>;
  try {
    stream = session.request({
      ...headers,
      ":method": "POST",
      ":path": path,
      "content-type": "application/grpc",
      te: "trailers",
      "grpc-timeout": `${Math.ceil(timeoutMs)}m`,
      "user-agent": "matchyard",
    });
  } catch (error) {
    return { is: "unsent", why: messageOf(error) };
  }
  return new Promise((resolve) => {
    const fields: IncomingHttpHeaders = {};
    const chunks: Buffer[] = [];
    let bytes = 0;
    const finish = (exchange: Exchange) => {
      clearTimeout(timer);
      signal.removeEventListener("abort", cancel);
      resolve(exchange);
      stream.close(constants.NGHTTP2_CANCEL);
    };
    const lose = (why: string) => finish({ is: "lost", why });
    const cancel = () => lose("the call was cancelled");
    const timer = setTimeout(() => lose(`no answer within ${timeoutMs} ms`), timeoutMs);
    signal.addEventListener("abort", cancel);
    for (const event of ["response", "trailers"]) stream.on(event, (more) => Object.assign(fields, more));
    stream.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > MAX_REPLY_BYTES) lose(`the reply exceeds ${MAX_REPLY_BYTES} bytes`);
      else chunks.push(chunk);
    });
    stream.on("error", () => {});
    stream.on("close", () => {
      const exchange = exchangeOf(fields, Buffer.concat(chunks));
      if (exchange) finish(exchange);
      // HTTP/2's promise that the request was not looked at.
      else if (stream.rstCode === constants.NGHTTP2_REFUSED_STREAM)
        finish({ is: "unsent", why: "the call was refused" });
      else lose(fields[":status"] ? `HTTP status ${fields[":status"]} without a gRPC status` : "the connection broke");
    });
    const prefix = Buffer.alloc(PREFIX_BYTES);
    prefix.writeUInt32BE(message.length, 1);
    stream.end(Buffer.concat([prefix, message]));
  });
}
