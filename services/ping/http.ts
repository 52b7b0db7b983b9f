import { createServer, type Server } from "node:http";
import type { Settings } from "../../shared/settings/settings.ts";
import type { Clock } from "../../shared/support/clock.ts";
import { Limiter } from "./rules/limiter.ts";

const MAX_CONNECTIONS = 8_192;
const PATIENCE_MS = 10_000;

export function pingServer(settings: Settings, clock: Clock): Server {
  const limiter = new Limiter(settings["ping.httpRateLimit"]);
  const server = createServer({ requestTimeout: PATIENCE_MS }, (request, response) => {
    const answer = (status: number, text: string, headers = {}) =>
      response
        .writeHead(status, {
          "content-type": "text/plain; charset=utf-8",
          "content-length": Buffer.byteLength(text),
          // An answer from a cache would measure the way to the cache.
          "cache-control": "no-store",
          ...headers,
        })
        .end(text);
    if (request.url?.split("?")[0] === "/live") return answer(200, "ok");
    if (limiter.admits(request.socket.remoteAddress ?? "", clock.monotonic())) {
      return answer(200, settings["ping.httpResponse"]);
    }
    return answer(429, "too many requests from this address", { "retry-after": 1, connection: "close" });
  });
  server.maxConnections = MAX_CONNECTIONS;
  return server.setTimeout(PATIENCE_MS);
}
