import { listen } from "../../../shared/service/listen.ts";
import type { Settings } from "../../../shared/settings/settings.ts";
import { messageOf } from "../../../shared/support/errors.ts";
import { http } from "../../../shared/support/http.ts";

const PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8";
const FAILURES_SHOWN = 10;

/** Why a process is not ready. It names the services at fault, unless all have one reason, such as the log's. */
export function jointReason(
  names: readonly string[],
  reasonOf: (name: string) => string | undefined,
): string | undefined {
  const reasons = names.map(reasonOf);
  if (new Set(reasons).size === 1) return reasons[0];
  return reasons.flatMap((reason, index) => (reason ? `${names[index]}: ${reason}` : [])).join("; ");
}

/** The body of `/ready`: a summary, then a line for each piece of work that keeps failing. */
function readinessText(notReadyReason: string | undefined, failures: string[]): string {
  const summary = notReadyReason ?? (failures.length > 0 ? "ready, but some work keeps failing" : "ok");
  // One of the failures may be the very reason for not being ready.
  const others = failures.filter((failure) => !failure.endsWith(summary));
  const lines = [summary, ...others.slice(0, FAILURES_SHOWN)];
  if (others.length > FAILURES_SHOWN) lines.push(`and ${others.length - FAILURES_SHOWN} more`);
  return lines.join("\n");
}

/**
 * Serves `/live`, `/ready` and `/metrics`. Liveness does not depend on NATS, since a restart cures neither an outage
 * nor damage. No route takes a body, so a request with one is refused unread. `/ready?exclude=NAME` leaves a service
 * out, as Kubernetes's own health checks allow.
 */
export async function serveHealth(
  settings: Settings,
  notReadyReason: (excluded: string[]) => string | undefined,
  metrics: () => Promise<string>,
  failures: () => string[] = () => [],
): Promise<{ url: string; stop(): void }> {
  const server = http.createServer({ requestTimeout: 5_000 }, (request, response) => {
    const respond = (status: number, text: string, type = "text/plain") =>
      response.writeHead(status, { "content-type": type, connection: "close" }).end(`${text}\n`);
    const hasBody = Number(request.headers["content-length"]) > 0 || request.headers["transfer-encoding"];
    if (hasBody) return respond(413, "this port takes no request body");
    if (request.url === "/live") return respond(200, "ok");
    const [path, query] = (request.url ?? "").split("?");
    if (path === "/ready") {
      const reason = notReadyReason(new URLSearchParams(query).getAll("exclude"));
      return respond(reason ? 503 : 200, readinessText(reason, failures()));
    }
    if (path === "/metrics") {
      return metrics().then(
        (text) => respond(200, text, PROMETHEUS_TEXT),
        (error: unknown) => respond(500, messageOf(error)),
      );
    }
    return respond(404, "try /live, /ready or /metrics");
  });
  const address = await listen(server, settings["health.host"], settings["health.port"], "health.port");
  return { url: `http://${address}`, stop: () => server.close().closeAllConnections() };
}
