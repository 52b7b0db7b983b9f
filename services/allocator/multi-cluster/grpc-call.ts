// One unary gRPC call to another cluster, made on node:http2 and not with grpc-js's client.
//
// We must know whether a failed call may have taken a server, or one request could take two. grpc-js reports a fault of
// its own in the same form as the server's answer. A call that was never sent and one whose connection broke are both
// UNAVAILABLE. A reply that is too large, or a stream that is reset with ENHANCE_YOUR_CALM, is RESOURCE_EXHAUSTED,
// which from the server means that nothing was taken. Nor can it ping an idle connection before a call, as
// connections.ts does.
import { type ClientHttp2Session, type ClientHttp2Stream, constants, type IncomingHttpHeaders } from "node:http2";
import { unescape as percentDecode } from "node:querystring";
import type { CancelSignal } from "../../../shared/support/async.ts";
import { messageOf } from "../../../shared/support/errors.ts";

const PREFIX_BYTES = 5;
const MAX_REPLY_BYTES = 4 * 1024 * 1024;

/** `unsent` is certain that the server did not act. After `lost`, it may have. */
export type CallResult =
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

/** Undefined if the server sent no gRPC status. `fields` holds its headers and its trailers. */
function parseResponse(fields: IncomingHttpHeaders, body: Buffer): CallResult | undefined {
  if (fields["grpc-status"] === undefined) return undefined;
  const code = Number(fields["grpc-status"]);
  if (code !== 0) return { is: "status", code, why: percentDecode(String(fields["grpc-message"] ?? `code ${code}`)) };
  const isOneMessage =
    body.length >= PREFIX_BYTES && body[0] === 0 && body.readUInt32BE(1) === body.length - PREFIX_BYTES;
  if (!isOneMessage) return { is: "lost", why: "the reply is malformed" };
  return { is: "replied", message: body.subarray(PREFIX_BYTES) };
}

export async function callUnary(session: ClientHttp2Session, call: UnaryCall): Promise<CallResult> {
  const { path, message, headers, timeoutMs, signal } = call;
  if (signal.aborted) return { is: "unsent", why: "the call was cancelled" };
  let stream: ClientHttp2Stream;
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
    const finish = (result: CallResult) => {
      clearTimeout(timer);
      signal.removeEventListener("abort", cancel);
      resolve(result);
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
    // An error is followed by "close", which settles the call.
    stream.on("error", () => {});
    stream.on("close", () => {
      const result = parseResponse(fields, Buffer.concat(chunks));
      if (result) return finish(result);
      // With this code, HTTP/2 guarantees that the server did not process the request.
      if (stream.rstCode === constants.NGHTTP2_REFUSED_STREAM)
        return finish({ is: "unsent", why: "the call was refused" });
      lose(fields[":status"] ? `HTTP status ${fields[":status"]} without a gRPC status` : "the connection broke");
    });
    const prefix = Buffer.alloc(PREFIX_BYTES);
    prefix.writeUInt32BE(message.length, 1);
    stream.end(Buffer.concat([prefix, message]));
  });
}
