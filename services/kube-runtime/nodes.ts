import { NODES } from "../../shared/agones/kube-objects.ts";
import { type EntityKey, kindOf, nameOf, nodeKey } from "../../shared/domain/keys.ts";
import { nodeFacts, observeNode, observeNodeGone } from "../../shared/domain/observe.ts";
import { type KubeContext, readNode, report } from "../../shared/kube/context.ts";
import { Informer } from "../../shared/kube/informer.ts";
import { type KubeNode, nodeObservation, slimNode } from "../../shared/kube/node-facts.ts";
import { readSuspectedNodes } from "../../shared/service/read-suspected-nodes.ts";
import { reconcile } from "../../shared/service/reconcile.ts";
import type { RunningService } from "../../shared/service/service.ts";

const NODES_AT_ONCE = 16;

/** Keeps the log's nodes in step with the cluster's. */
export function followNodes(context: KubeContext): RunningService {
  const { reader, signal } = context;
  const informer = new Informer<KubeNode>({ ...context, type: NODES, slim: slimNode });
  const listed = informer.start();

  async function work(key: EntityKey): Promise<undefined> {
    await listed;
    const name = nameOf(key);
    const logged = reader.state.nodeNamed(name);
    const cached = informer.get(undefined, name);
    if (signal.aborted || (!logged && !cached)) return;
    if (cached && nodeFacts(logged, nodeObservation(cached)).length === 0) return;
    // Only a live read is logged. The cached node may be behind another replica's, or from before a restore of etcd,
    // and its version cannot tell which.
    const after = reader.state.versionOf(key);
    const live = await readNode(context, name);
    if (live) await report(context, observeNode, { ...live, after });
    else if (logged) await report(context, observeNodeGone, { name, uid: logged.uid });
  }

  const { queue, stop } = reconcile(context, {
    name: "nodes",
    concurrency: NODES_AT_ONCE,
    subjects: (state) => [
      ...Array.from(state.all("node"), ({ key }) => key),
      ...Array.from(informer.values(), ({ metadata }) => nodeKey(metadata.name)),
    ],
    affectedBy: (_state, { event }) => (kindOf(event.entity) === "node" ? [event.entity] : []),
    work,
  });
  informer.onChange.add(({ item }) => queue.mark(nodeKey(item.metadata.name)));
  const suspectedReads = readSuspectedNodes(context, (name) => readNode(context, name));
  return {
    notReadyReason: () => informer.notReadyReason,
    async stop() {
      await Promise.all([stop(), suspectedReads.stop(), informer.stop()]);
    },
  };
}
