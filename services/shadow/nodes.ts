import { type EntityKey, nameOf } from "../../shared/domain/keys.ts";
import { type RuntimeContext, report } from "../../shared/kube/context.ts";
import type { Mirror } from "../../shared/kube/mirror.ts";
import { type KubeNode, nodeObservation } from "../../shared/kube/node-facts.ts";
import { NODES, pathOf } from "../../shared/kube/objects.ts";
import type { RunningService } from "../../shared/service/service.ts";
import { follow } from "./follow.ts";
import { nextLookMs, recordNode, recordNodeRead } from "./rules/nodes.ts";

/** After a read that was not logged. */
const REREAD_MS = 1_000;

export function recordNodes(
  context: RuntimeContext,
  mirror: Mirror<KubeNode>,
  listed: Promise<unknown>,
): RunningService {
  const { client, reader, clock, signal } = context;

  async function readIfAwaited(key: EntityKey) {
    const [dueMs, readMs] = [nextLookMs(reader.state.get("node", key)), clock.now()];
    if (dueMs === undefined || readMs < dueMs) return dueMs;
    const node = await client.find<KubeNode>(pathOf(NODES, undefined, nameOf(key)), signal);
    if (node) await report(context, recordNodeRead, { seen: nodeObservation(node), readMs });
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
    afterwards: readIfAwaited,
  });
}
