import { listen } from "../../shared/service/listen.ts";
import type { StartService } from "../../shared/service/service.ts";
import { tokensIn } from "./access.ts";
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
import { Streams } from "./streams.ts";

/** How long calls under way get to finish once the api is told to stop. */
const DRAIN_MS = 2_000;

export const start: StartService = async (context) => {
  const { settings, logger, clock } = context;
  const server = createServer(tokensIn(settings), logger);
  server.addHook("onRequest", refuseChangesInShadow(context));
  openApiRoutes(server);
  const streams = new Streams(logger, clock);
  const reads = limitOnReads();
  applyRoutes(server, context, reads);
  resourceRoutes(server, context, reads);
  drillRoutes(server, context, reads);
  historyRoutes(server, context, reads, streams);
  archiveRoutes(server, context, reads, streams);
  allocationRoutes(server, context);
  formatRoutes(server, context);
  sidecarTokenRoutes(server, context, reads);
  const history = new HistoryProcess(context);
  consoleRoutes(server, history);
  const cutSidecars = relaySidecars(server.server, context);
  await server.ready();
  const address = await listen(server.server, settings["api.host"], settings["api.port"], "api.port");
  const stopRepublishing = republish(context);

  return {
    endpoints: { api: `http://${address}` },
    async stop() {
      stopRepublishing();
      streams.close();
      await history.close();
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
