import { KubeClient } from "../../shared/kube/client.ts";
import type { StartService } from "../../shared/service/service.ts";
import { recordEvents } from "./events.ts";
import { startSyncing } from "./syncing.ts";

export const start: StartService = async (context) => {
  const client = new KubeClient(context.settings);
  const syncing = startSyncing(context, client);
  const events = recordEvents(context, client);
  return {
    ...syncing,
    async stop() {
      await Promise.all([events.stop(), syncing.stop()]);
      client.close();
    },
  };
};
