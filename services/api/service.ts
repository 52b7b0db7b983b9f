import { listen } from "../../shared/service/listen.ts";
import type { StartService } from "../../shared/service/service.ts";
import { perToken, readTokens, refuseChangesInShadow } from "./access.ts";
import { HistoryProcess } from "./history-process.ts";
import { createReadLimit } from "./limit.ts";
import { republishEvents } from "./republish.ts";
import { allocationRoutes } from "./routes/allocations.ts";
import { archiveRoutes } from "./routes/archive.ts";
import { changeRoutes } from "./routes/changes.ts";
import { consoleRoutes } from "./routes/console.ts";
import { cordonRoutes } from "./routes/cordon.ts";
import { drillRoutes } from "./routes/drills.ts";
import { editRoutes } from "./routes/edits.ts";
import { eventRoutes } from "./routes/events.ts";
import { formatRoutes } from "./routes/format.ts";
import { logRoutes } from "./routes/logs.ts";
import { matchRoutes } from "./routes/matches.ts";
import { openApiRoutes } from "./routes/openapi.ts";
import { resourceRoutes } from "./routes/resources.ts";
import { rolloutRoutes } from "./routes/rollouts.ts";
import { sidecarTokenRoutes } from "./routes/sidecar-tokens.ts";
import { versionRoutes } from "./routes/version.ts";
import { MAX_WATCHES, watchRoutes } from "./routes/watch.ts";
import { createServer } from "./server.ts";
import { relaySidecars } from "./sidecar-relay.ts";
import { MAX_DOWNLOADS, MAX_FOLLOWERS, StreamPool } from "./streams.ts";

/** How long calls that are under way get to finish once the api is told to stop. */
const SHUTDOWN_GRACE_MS = 2_000;

export const start: StartService = async (context) => {
  const { settings, logger, clock } = context;
  const server = createServer(readTokens(settings), logger, clock);
  server.addHook("onRequest", refuseChangesInShadow(context));

  // Followers stay for days, so they have their own pool and cannot use up the one that `explain` and `export` need.
  const followers = perToken(() => new StreamPool("followers", MAX_FOLLOWERS, context));
  const downloads = perToken(() => new StreamPool("reads of history", MAX_DOWNLOADS, context));
  const watches = perToken(() => new StreamPool("watches and logs", MAX_WATCHES, context));
  const reads = perToken(createReadLimit);
  const history = perToken(() => new HistoryProcess(context));

  // This comes first, because it documents the routes that are added after it.
  openApiRoutes(server);
  changeRoutes(server, context, reads.full);
  resourceRoutes(server, context, reads);
  drillRoutes(server, context, reads.full);
  eventRoutes(server, context, followers, downloads);
  matchRoutes(server, context);
  archiveRoutes(server, context, downloads);
  allocationRoutes(server, context);
  formatRoutes(server, context);
  rolloutRoutes(server, context, reads);
  sidecarTokenRoutes(server, context, reads.full);
  editRoutes(server, context, reads.full);
  cordonRoutes(server, context, reads.full);
  watchRoutes(server, context, watches);
  logRoutes(server, context, watches.full);
  versionRoutes(server);
  consoleRoutes(server, history);
  const httpServer = server.server;
  const disconnectSidecars = relaySidecars(httpServer, context);

  await server.ready();
  const address = await listen(httpServer, settings["api.host"], settings["api.port"], "api.port");
  const stopRepublishing = republishEvents(context);

  return {
    endpoints: { api: `http://${address}` },
    async stop() {
      for (const pool of [watches.full, watches.read]) pool.close();
      stopRepublishing();
      for (const pool of [...followers.all(), ...downloads.all()]) pool.close();
      await Promise.all([history.full.close(), history.read.close()]);
      disconnectSidecars();
      const cancelForcedClose = clock.after(SHUTDOWN_GRACE_MS, () => {
        httpServer.closeAllConnections();
        disconnectSidecars();
      });
      await new Promise((resolve) => httpServer.close(resolve));
      cancelForcedClose();
      await server.close();
    },
  };
};
