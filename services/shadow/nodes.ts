import { NODES, pathOf } from "../../shared/agones/kube-objects.ts";
import { type EntityKey, nameOf } from "../../shared/domain/keys.ts";
import { isOlder, nodeFacts } from "../../shared/domain/observe.ts";
import { type RuntimeContext, report } from "../../shared/kube/context.ts";
import type { Informer } from "../../shared/kube/informer.ts";
import { type KubeNode, nodeObservation } from "../../shared/kube/node-facts.ts";
import type { RunningService } from "../../shared/service/service.ts";
import { follow } from "./follow.ts";
import { nextLookMs, recordNode, recordNodeRead } from "./rules/nodes.ts";

/** After a read that was not logged. */
const REREAD_MS = 1_000;

export function recordNodes(
  context: RuntimeContext,
  mirror: Informer<KubeNode>,
  listed: Promise<unknown>,
): RunningService {
  const { client, reader, clock, signal } = context;

  async function readLive(key: EntityKey) {
    const after = reader.state.versionOf(key);
    const node = await client.find<KubeNode>(pathOf(NODES, undefined, nameOf(key)), signal);
    return node && { ...nodeObservation(node), after };
  }

  /** A lower version means that another recorder is ahead, unless a live read has it too: then etcd was restored. */
  async function readIfOlder(key: EntityKey): Promise<void> {
    const logged = reader.state.get("node", key);
    const copy = mirror.get(undefined, nameOf(key));
    const watched = copy && nodeObservation(copy);
    if (!logged || !watched || !isOlder(watched, logged) || nodeFacts(logged, watched).length === 0) return;
    const live = await readLive(key);
    if (live?.uid !== logged.uid || !isOlder(live, logged)) return;
    await report(context, recordNode, { key, object: live, after: live.after });
  }

  async function readIfAwaited(key: EntityKey) {
    const dueMs = nextLookMs(reader.state.get("node", key));
    if (dueMs === undefined) return undefined;
    const readMs = clock.now();
    if (readMs < dueMs) return dueMs;
    const seen = await readLive(key);
    if (seen) await report(context, recordNodeRead, { seen, readMs });
    return clock.now() + REREAD_MS;
  }

  return follow(context, {
    kind: "node",
    type: NODES,
    mirror,
    listed,
    gist: (node) => JSON.stringify({ ...nodeObservation(node), version: undefined }),
    scene: () => ({}),
    async record(sighting) {
      await report(context, recordNode, { ...sighting, object: nodeObservation(sighting.object) });
      return undefined;
    },
    async afterwards(key) {
      await readIfOlder(key);
      return readIfAwaited(key);
    },
  });
}
