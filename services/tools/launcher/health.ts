import { createServer } from "node:http";
import { listen } from "../../../shared/service/listen.ts";
import type { Settings } from "../../../shared/settings/settings.ts";
import { messageOf } from "../../../shared/support/errors.ts";

const PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8";
const COMPLAINTS_SHOWN = 10;

/** The verdict, then a line for each piece of work that keeps failing. */
function readiness(notReadyReason: string | undefined, complaints: string[]): string {
  const verdict = notReadyReason ?? (complaints.length > 0 ? "ready, but some work keeps failing" : "ok");
  // One of them may be the obstacle itself.
  const others = complaints.filter((complaint) => !complaint.endsWith(verdict));
  const unshown = others.length - COMPLAINTS_SHOWN;
  return [verdict, ...others.slice(0, COMPLAINTS_SHOWN), ...(unshown > 0 ? [`and ${unshown} more`] : [])].join("\n");
}

/**
 * Serves `/live`, `/ready` and `/metrics`. Liveness does not depend on NATS: a restart cures neither an outage nor damage. No
 * route takes a body, so a request with one is refused unread.
 */
export async function serveHealth(
  settings: Settings,
  notReadyReason: () => string | undefined,
  metrics: () => Promise<string>,
  complaints: () => string[] = () => [],
): Promise<{ url: string; stop(): void }> {
  const server = createServer({ requestTimeout: 5_000 }, (request, response) => {
    const answer = (status: number, text: string, type = "text/plain") =>
      response.writeHead(status, { "content-type": type, connection: "close" }).end(`${text}\n`);
    if (Number(request.headers["content-length"]) > 0 || request.headers["transfer-encoding"]) {
      return answer(413, "this port takes no request body");
    }
    if (request.url === "/live") return answer(200, "ok");
    if (request.url?.split("?")[0] === "/metrics") {
      return metrics().then(
        (text) => answer(200, text, PROMETHEUS_TEXT),
        (error: unknown) => answer(500, messageOf(error)),
      );
    }
    if (request.url !== "/ready") return answer(404, "try /live, /ready or /metrics");
    const why = notReadyReason();
    return answer(why ? 503 : 200, readiness(why, complaints()));
  });
  const address = await listen(server, settings["health.host"], settings["health.port"], "health.port");
  return { url: `http://${address}`, stop: () => server.close().closeAllConnections() };
}
