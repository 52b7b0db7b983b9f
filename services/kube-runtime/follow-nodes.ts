import { NODES, pathOf } from "../../shared/agones/kube-objects.ts";
import { type EntityKey, kindOf, nameOf, nodeKey } from "../../shared/domain/keys.ts";
import { nodeFacts, observeNode, observeNodeGone } from "../../shared/domain/observe.ts";
import { type RuntimeContext, report } from "../../shared/kube/context.ts";
import { Informer } from "../../shared/kube/informer.ts";
import { type KubeNode, nodeObservation, slimNode } from "../../shared/kube/node-facts.ts";
import { readSuspectedNodes } from "../../shared/service/read-suspected-nodes.ts";
import { reconcile } from "../../shared/service/reconcile.ts";
import type { RunningService } from "../../shared/service/service.ts";

const NODES_AT_ONCE = 16;

/** Keeps the log's nodes in step with the cluster's. */
export function followNodes(context: RuntimeContext): RunningService {
  const { client, reader, signal } = context;
  const mirror = new Informer<KubeNode>({ ...context, type: NODES, slim: slimNode });
  const listed = mirror.start();

  async function readLive(name: string) {
    const node = await client.find<KubeNode>(pathOf(NODES, undefined, name), signal);
    return node && nodeObservation(node);
  }

  async function work(key: EntityKey): Promise<undefined> {
    await listed;
    const name = nameOf(key);
    const logged = reader.state.nodeNamed(name);
    const copy = mirror.get(undefined, name);
    if (signal.aborted || (!logged && !copy)) return;
    if (copy && nodeFacts(logged, nodeObservation(copy)).length === 0) return;
    // Only a live read is logged. The copy may be behind another replica's, or from before a restore of etcd, and its
    // version cannot tell which.
    const after = reader.state.versionOf(key);
    const seen = await readLive(name);
    if (seen) await report(context, observeNode, { ...seen, after });
    else if (logged) await report(context, observeNodeGone, { name, uid: logged.uid });
  }

  const { queue, stop } = reconcile(context, {
    name: "nodes",
    concurrency: NODES_AT_ONCE,
    subjects: (state) => [
      ...Array.from(state.all("node"), ({ key }) => key),
      ...Array.from(mirror.values(), ({ metadata }) => nodeKey(metadata.name)),
    ],
    affectedBy: (_state, { event }) => (kindOf(event.entity) === "node" ? [event.entity] : []),
    work,
  });
  mirror.onChange.add(({ item }) => queue.mark(nodeKey(item.metadata.name)));
  const reading = readSuspectedNodes(context, readLive);
  return {
    notReadyReason: () => mirror.notReadyReason,
    async stop() {
      await Promise.all([stop(), reading.stop(), mirror.stop()]);
    },
  };
}
