import { CONFIG_MAPS, pathOf } from "../../shared/agones/kube-objects.ts";
import { KubeClient } from "../../shared/kube/client.ts";
import { keepWitness } from "../../shared/log/witness.ts";
import type { ServiceContext, StartService } from "../../shared/service/service.ts";
import { UserError } from "../../shared/support/errors.ts";
import { serveAdmission } from "./admission/server.ts";
import { recordEvents } from "./events.ts";
import { startReconciler } from "./reconciler.ts";

export const start: StartService = async (context) => {
  const client = new KubeClient(context.settings);
  const stopWitness = keepWitnessInCluster(context, client);
  const reconciler = startReconciler(context, client);
  const admission = await serveAdmission(context, reconciler).catch(async (error: unknown) => {
    await Promise.all([reconciler.stop(), stopWitness()]);
    throw error;
  });
  const events = recordEvents(context, client, reconciler);
  return {
    ...reconciler,
    endpoints: admission?.endpoints,
    async stop() {
      await Promise.all([admission?.stop(), events.stop(), reconciler.stop(), stopWitness()]);
      client.close();
    },
  };
};

const WRITE_WITHIN_MS = 3_000;

/** Keeps the log's witness in the ConfigMap that every service mounts. Returns the function that stops it. */
function keepWitnessInCluster(context: ServiceContext, client: KubeClient): () => Promise<void> {
  const target = context.settings["witness.configMap"];
  if (!target) return async () => {};
  const [namespace, name] = target.split("/");
  if (!namespace || !name) throw new UserError("witness.configMap must look like NAMESPACE/NAME");
  const attempts = context.failing.attemptsAt("storing the witness");
  return keepWitness(context, async (witness) => {
    const body = { data: { "witness.json": JSON.stringify(witness) } };
    const path = pathOf(CONFIG_MAPS, namespace, name);
    await attempts.watch(client.request(path, { method: "PATCH", body, timeoutMs: WRITE_WITHIN_MS }));
  });
}
