// gRPC and REST on one TLS port, as Agones serves them. REST may come over HTTP/2 too, so only a request's content type
// tells the two apart, while grpc-js accepts only whole connections. Each gRPC call is therefore passed on to grpc-js
// over an HTTP/2 connection in memory. That costs CPU, which a port for gRPC alone does not.
import {
  type ClientHttp2Session,
  connect,
  constants,
  Http2ServerRequest,
  Http2ServerResponse,
  type Http2Session,
  type IncomingHttpHeaders,
} from "node:http2";
import { duplexPair } from "node:stream";
import type { ConnectionInjector } from "@grpc/grpc-js";
import { type Handler, MAX_SESSION_MEGABYTES } from "./ports.ts";

/** 596 hours are just under the 2³¹ ms that a timer can count. Smaller units cannot exceed that in gRPC's 8 digits. */
const LONGEST_TIMEOUT_SECONDS = 596 * 3_600;
const SECONDS_PER_UNIT: Record<string, number> = { H: 3_600, M: 60, S: 1 };

/** Some clients send a timeout of years to mean none. It overflows in grpc-js, which may then fail the call at once. */
function withCappedTimeout(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const [, amount, unit = ""] = /^(\d+)([HMS])$/.exec(String(headers["grpc-timeout"])) ?? [];
  const isTooLong = Number(amount) * (SECONDS_PER_UNIT[unit] ?? 0) > LONGEST_TIMEOUT_SECONDS;
  return isTooLong ? { ...headers, "grpc-timeout": `${LONGEST_TIMEOUT_SECONDS}S` } : headers;
}

function connectInMemory(grpc: ConnectionInjector): ClientHttp2Session {
  const [clientSide, serverSide] = duplexPair();
  grpc.injectConnection(serverSide);
  const session = connect("http://localhost", {
    createConnection: () => clientSide,
    maxSessionMemory: MAX_SESSION_MEGABYTES,
  });
  // Each call hears of the session's error through its own stream.
  session.on("error", () => {});
  // Unlike a socket, one side of the pair does not learn that the other was destroyed.
  clientSide.once("close", () => serverSide.destroy());
  serverSide.once("close", () => clientSide.destroy());
  return session;
}

function forward(request: Http2ServerRequest, response: Http2ServerResponse, session: ClientHttp2Session): void {
  const { stream } = response;
  const call = session.request(withCappedTimeout(request.headers), { endStream: false });
  call.on("response", (headers, flags) => {
    if (stream.closed || stream.destroyed) return;
    if (flags & constants.NGHTTP2_FLAG_END_STREAM) {
      // gRPC sends a refusal as headers alone. The rest of the request is dropped, since a stream that nobody reads
      // would block the client's connection.
      stream.respond(headers, { endStream: true });
      stream.unpipe(call).resume();
      call.resume().end();
      return;
    }
    stream.respond(headers, { waitForTrailers: true });
    call.pipe(stream);
  });
  call.on("trailers", (trailers) => response.addTrailers(trailers));
  call.on("error", () => stream.close(call.rstCode || constants.NGHTTP2_INTERNAL_ERROR));
  const cancel = () => call.close(constants.NGHTTP2_CANCEL);
  // `aborted` comes before the end of a request that was cut short, which must not be passed on as complete.
  stream.on("aborted", cancel);
  stream.on("close", cancel);
  stream.pipe(call);
}

export function grpcOrRest(grpc: ConnectionInjector, rest: Handler): Handler {
  /** One for each client's connection, so that clients share neither flow control nor a memory limit. */
  const innerSessions = new WeakMap<Http2Session, ClientHttp2Session>();

  function innerSessionFor(outer: Http2Session): ClientHttp2Session {
    const existing = innerSessions.get(outer);
    if (existing && !existing.closed && !existing.destroyed) return existing;
    if (!existing) outer.once("close", () => innerSessions.get(outer)?.destroy());
    const inner = connectInMemory(grpc);
    innerSessions.set(outer, inner);
    return inner;
  }

  return (request, response) => {
    const isHttp2 = request instanceof Http2ServerRequest && response instanceof Http2ServerResponse;
    if (!isHttp2 || !request.headers["content-type"]?.includes("application/grpc")) return rest(request, response);
    const { session } = request.stream;
    if (!session) return;
    try {
      forward(request, response, innerSessionFor(session));
    } catch {
      // Node refuses to send some headers that it accepts from a client.
      request.stream.close(constants.NGHTTP2_PROTOCOL_ERROR);
    }
  };
}
