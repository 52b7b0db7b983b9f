// HTTP servers on loopback that stand between a client and the api, or in the api's place.
import { once } from "node:events";
import { createServer, request as httpRequest } from "node:http";
import { pipeline } from "node:stream";
import { onTestFinished } from "vitest";

/** Resolves with the server's URL. */
export async function serveHttp(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Passes a request on to `url`. With `losesReply`, the caller's connection breaks once the reply has been given. */
export function forward(url, request, response, { losesReply = false } = {}) {
  const upstream = httpRequest(url + request.url, { method: request.method, headers: request.headers, agent: false });
  upstream.on("error", () => response.destroy());
  response.on("close", () => upstream.destroy());
  upstream.on("response", (reply) => {
    if (losesReply) response.destroy();
    else pipeline(reply, response.writeHead(reply.statusCode, reply.headers), () => {});
  });
  request.pipe(upstream);
}
