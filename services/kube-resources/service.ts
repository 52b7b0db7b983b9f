import { KubeClient } from "../../shared/kube/client.ts";
import type { StartService } from "../../shared/service/service.ts";
import { serveAdmission } from "./admission/server.ts";
import { recordEvents } from "./events.ts";
import { startSyncing } from "./syncing.ts";
import { keepWitnessInCluster } from "./witness.ts";

export const start: StartService = async (context) => {
  const client = new KubeClient(context.settings);
  const stopWitness = keepWitnessInCluster(context, client);
  const syncing = startSyncing(context, client);
  const admission = await serveAdmission(context, syncing).catch(async (error: unknown) => {
    await Promise.all([syncing.stop(), stopWitness()]);
    throw error;
  });
  const events = recordEvents(context, client);
  return {
    ...syncing,
    endpoints: admission?.endpoints,
    async stop() {
      await Promise.all([admission?.stop(), events.stop(), syncing.stop(), stopWitness()]);
      client.close();
    },
  };
};
