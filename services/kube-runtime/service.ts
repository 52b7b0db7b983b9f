import { setMaxListeners } from "node:events";
import { BLANK_BESIDE_PODS } from "../../shared/domain/recovery.ts";
import { KubeClient } from "../../shared/kube/client.ts";
import type { RunningService, StartService } from "../../shared/service/service.ts";
import { UserError } from "../../shared/support/errors.ts";
import { isBlankBesidePods } from "./blank-log.ts";
import { followNodes } from "./nodes.ts";
import { followPods } from "./pods.ts";
import { serveLogs } from "./serve-logs.ts";

export const start: StartService = async (context) => {
  const { settings } = context;
  if (!settings["kube.sidecarImage"]) throw new UserError("set kube.sidecarImage to the Matchyard image");
  const client = new KubeClient(settings);
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const kubeContext = { ...context, client, signal: stopping.signal };
  const stopLogs = serveLogs(kubeContext);
  let nodes: RunningService | undefined;
  let pods: RunningService | undefined;
  const started = isBlankBesidePods(kubeContext).then((isLost) => {
    if (isLost) {
      context.reader.reportDamage(BLANK_BESIDE_PODS);
    } else if (!stopping.signal.aborted) {
      nodes = followNodes(kubeContext);
      pods = followPods(kubeContext);
    }
  });
  return {
    notReadyReason() {
      if (!nodes) return "the pods have not been listed yet";
      return nodes.notReadyReason?.() ?? pods?.notReadyReason?.();
    },
    metrics: async () => (await pods?.metrics?.()) ?? "",
    async stop() {
      stopLogs();
      const stopped = Promise.all([started, nodes?.stop(), pods?.stop()]);
      stopping.abort();
      await stopped;
      client.close();
    },
  };
};
