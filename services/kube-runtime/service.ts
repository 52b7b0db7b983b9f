import { setMaxListeners } from "node:events";
import { KubeClient } from "../../shared/kube/client.ts";
import type { StartService } from "../../shared/service/service.ts";
import { UserError } from "../../shared/support/errors.ts";
import { followNodes } from "./nodes.ts";
import { followPods } from "./pods.ts";

export const start: StartService = async (context) => {
  const { settings } = context;
  if (!settings["kube.sidecarImage"]) throw new UserError("set kube.sidecarImage to the Matchyard image");
  const client = new KubeClient(settings);
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const runtime = { ...context, client, signal: stopping.signal };
  const [nodes, pods] = [followNodes(runtime), followPods(runtime)];
  return {
    obstacle: () => nodes.obstacle?.() ?? pods.obstacle?.(),
    metrics: pods.metrics,
    async stop() {
      const stopped = Promise.all([nodes.stop(), pods.stop()]);
      stopping.abort();
      await stopped;
      client.close();
    },
  };
};
