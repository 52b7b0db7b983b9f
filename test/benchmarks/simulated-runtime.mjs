// A runtime without processes: 100 nodes, on which each pod is there and its game Ready as soon as it is wanted.
import { needsPod, podMustGo } from "../../dist/shared/domain/game-server.js";
import { observeNode } from "../../dist/shared/domain/observe.js";
import { emit, nothing } from "../../dist/shared/domain/rule.js";
import { runControllers } from "../../dist/shared/service/reconcile.js";

export const NODES = Array.from({ length: 100 }, (_, number) => ({
  name: `node-${number}`,
  uid: `uid-${number}`,
  version: "1",
  addresses: [
    { type: "InternalIP", address: `10.0.0.${number + 1}` },
    { type: "ExternalIP", address: `203.0.113.${number + 1}` },
  ],
  ready: true,
  unschedulable: false,
  deleting: false,
}));

export const simulatedPods = {
  rule: {
    name: "simulated-pod",
    version: 1,
    decide(state, entity, { now, random }) {
      const server = state.server(entity);
      if (server && podMustGo(server)) return emit({ type: "PodDeleted", entity, podUid: server.pod.uid });
      if (!server || !needsPod(server)) return nothing;
      const pod = { entity, podUid: random.uuid(), version: "1" };
      return emit(
        { type: "PodCreated", ...pod },
        { type: "PodScheduled", ...pod, nodeName: NODES[random.below(NODES.length)].name },
        { type: "PodIpAssigned", ...pod, ips: ["10.244.0.5"] },
        { type: "ContainerStarted", ...pod, startedMs: now },
        { type: "Readied", entity },
      );
    },
  },
  subjects: (state) => Array.from(state.all("gs"), ({ key }) => key),
  affectedBy: (_state, { event }) =>
    event.type === "PortsAssigned" || event.type === "GameServerDeletionRequested" ? [event.entity] : [],
};

export async function start(context) {
  await Promise.all(NODES.map((node) => context.writer.commit(observeNode, node)));
  return runControllers(context, [simulatedPods]);
}
