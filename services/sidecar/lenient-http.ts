// Games' HTTP clients are often made by hand, and were only ever tried against Go's server, which accepts more than
// Node's.
import type { IncomingMessage, RequestListener, Server, ServerOptions, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { refuseUpgrade } from "../../shared/service/listen.ts";
import { http } from "../../shared/support/http.ts";

const AS_IN_GO: ServerOptions = {
  // This allows bare line feeds and folded headers. It is safe, as no proxy in front of a sidecar could parse them
  // otherwise.
  insecureHTTPParser: true,
  maxHeaderSize: 1024 * 1024,
  // Node would close an idle connection after 5 s, just as a game sends its next ping on it.
  keepAliveTimeout: 0,
  requestTimeout: 0,
  headersTimeout: 60_000,
};

export function lenientServer(options: ServerOptions, listener: RequestListener): Server {
  const latestResponses = new WeakMap<Duplex, ServerResponse>();
  const server = http.createServer({ ...AS_IN_GO, ...options }, (request, response) => {
    latestResponses.set(request.socket, response);
    listener(request, response);
  });
  // Node would drop the answer to a whole request because of a stray byte after it, such as a NUL that was not counted.
  return server.on("clientError", (error, socket) => {
    const response = latestResponses.get(socket);
    if (!response?.req.complete) {
      if (socket.writable && !response?.headersSent) refuseUpgrade(socket, 400, error.message);
      else socket.destroy();
      return;
    }
    if (!response.headersSent) response.setHeader("connection", "close");
    else if (response.writableEnded) socket.end(() => socket.destroy());
  });
}

/** The WebSocket library is strict about two headers that Go's ignores. */
export function normalizeHandshake({ headers }: IncomingMessage): void {
  headers.upgrade = "websocket";
  headers["sec-websocket-protocol"] = /[\w!#$%&'*+.^`|~-]+/.exec(headers["sec-websocket-protocol"] ?? "")?.[0];
}
