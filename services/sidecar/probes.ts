import { createServer, type Server } from "node:http";
import { pathOf } from "../../shared/rpc/rest.ts";

/** Liveness says nothing of the gateway or the game: restarting the sidecar would cure neither. */
export const probeServer = (notReadyReason: () => string | undefined): Server =>
  createServer({ requestTimeout: 5_000 }, (request, response) => {
    const answer = (status: number, text: string) =>
      response.writeHead(status, { "content-type": "text/plain", connection: "close" }).end(text);
    const path = pathOf(request);
    if (path === "/healthz" || path === "/live") return answer(200, "ok");
    if (path !== "/ready") return answer(404, "try /healthz, /live or /ready");
    const why = notReadyReason();
    return why ? answer(503, why) : answer(200, "ok");
  });
