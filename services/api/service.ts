import { listen } from "../../shared/service/listen.ts";
import type { StartService } from "../../shared/service/service.ts";
import { perToken, tokensIn } from "./access.ts";
import { HistoryProcess } from "./history-process.ts";
import { limitOnReads } from "./limit.ts";
import { republish } from "./republish.ts";
import { allocationRoutes } from "./routes/allocations.ts";
import { applyRoutes } from "./routes/apply.ts";
import { archiveRoutes } from "./routes/archive.ts";
import { consoleRoutes } from "./routes/console.ts";
import { drillRoutes } from "./routes/drills.ts";
import { formatRoutes } from "./routes/format.ts";
import { historyRoutes } from "./routes/history.ts";
import { openApiRoutes } from "./routes/openapi.ts";
import { resourceRoutes } from "./routes/resources.ts";
import { sidecarTokenRoutes } from "./routes/sidecar-tokens.ts";
import { createServer } from "./server.ts";
import { refuseChangesInShadow } from "./shadow.ts";
import { relaySidecars } from "./sidecar-relay.ts";
import { MAX_DOWNLOADS, MAX_FOLLOWERS, Streams } from "./streams.ts";

/** How long calls under way get to finish once the api is told to stop. */
const DRAIN_MS = 2_000;

export const start: StartService = async (context) => {
  const { settings, logger, clock } = context;
  const server = createServer(tokensIn(settings), logger, clock);
  server.addHook("onRequest", refuseChangesInShadow(context));
  openApiRoutes(server);
  // Followers stay for days, so they must not take the places that `explain` and `export` need.
  const followers = perToken(() => new Streams("followers", MAX_FOLLOWERS, context));
  const downloads = perToken(() => new Streams("reads of history", MAX_DOWNLOADS, context));
  const reads = limitOnReads();
  applyRoutes(server, context, reads.full);
  resourceRoutes(server, context, reads);
  drillRoutes(server, context, reads.full);
  historyRoutes(server, context, followers, downloads);
  archiveRoutes(server, context, downloads);
  allocationRoutes(server, context);
  formatRoutes(server, context);
  sidecarTokenRoutes(server, context, reads.full);
  const history = perToken(() => new HistoryProcess(context));
  consoleRoutes(server, history);
  const cutSidecars = relaySidecars(server.server, context);
  await server.ready();
  const address = await listen(server.server, settings["api.host"], settings["api.port"], "api.port");
  const stopRepublishing = republish(context);

  return {
    endpoints: { api: `http://${address}` },
    async stop() {
      stopRepublishing();
      for (const streams of [followers, downloads].flatMap(Object.values<Streams>)) streams.close();
      await Promise.all(Object.values(history).map((process) => process.close()));
      cutSidecars();
      const cancel = clock.after(DRAIN_MS, () => {
        server.server.closeAllConnections();
        cutSidecars();
      });
      await new Promise((resolve) => server.server.close(resolve));
      cancel();
      await server.close();
    },
  };
};
