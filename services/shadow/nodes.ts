// Records nodes, and makes the live reads that Matchyard's migration rules would have made.
import { NODES } from "../../shared/agones/kube-objects.ts";
import { type EntityKey, nameOf } from "../../shared/domain/keys.ts";
import { isOlder, nodeFacts } from "../../shared/domain/observe.ts";
import { type KubeContext, readNode, report } from "../../shared/kube/context.ts";
import type { Informer } from "../../shared/kube/informer.ts";
import { type KubeNode, nodeObservation } from "../../shared/kube/node-facts.ts";
import type { RunningService } from "../../shared/service/service.ts";
import { startRecorder } from "./recorder.ts";
import { nextLiveReadMs, recordNode, recordNodeRead } from "./rules/nodes.ts";

/** When to read again if a read was not logged. One that was logged queues the node itself. */
const REREAD_MS = 1_000;

export function recordNodes(
  context: KubeContext,
  informer: Informer<KubeNode>,
  listed: Promise<unknown>,
): RunningService {
  const { reader, clock } = context;

  async function readLive(key: EntityKey) {
    const after = reader.state.versionOf(key);
    const node = await readNode(context, nameOf(key));
    return node && { ...node, after };
  }

  /** A lower version means that another recorder is ahead, unless a live read has it too: then etcd was restored. */
  async function readIfOlder(key: EntityKey): Promise<void> {
    const logged = reader.state.get("node", key);
    const cached = informer.get(undefined, nameOf(key));
    const watched = cached && nodeObservation(cached);
    if (!logged || !watched) return;
    if (!isOlder(watched, logged) || nodeFacts(logged, watched).length === 0) return;
    const live = await readLive(key);
    if (live?.uid !== logged.uid || !isOlder(live, logged)) return;
    await report(context, recordNode, { key, object: live, after: live.after });
  }

  async function readIfAwaited(key: EntityKey) {
    const dueMs = nextLiveReadMs(reader.state.get("node", key));
    if (dueMs === undefined) return undefined;
    const readMs = clock.now();
    if (readMs < dueMs) return dueMs;
    const seen = await readLive(key);
    if (seen) await report(context, recordNodeRead, { seen, readMs });
    return clock.now() + REREAD_MS;
  }

  return startRecorder(context, {
    kind: "node",
    type: NODES,
    informer,
    listed,
    coalesceKey: (node) => JSON.stringify({ ...nodeObservation(node), version: undefined }),
    captureOnArrival: () => ({}),
    async record(observed) {
      await report(context, recordNode, { ...observed, object: nodeObservation(observed.object) });
      return undefined;
    },
    async afterRecording(key) {
      await readIfOlder(key);
      return readIfAwaited(key);
    },
  });
}
