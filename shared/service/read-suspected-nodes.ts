import { type EntityKey, kindOf, nameOf, nodeKey } from "../domain/keys.ts";
import { isSuspect, migrationPolicy, suspectsByNode } from "../domain/migration.ts";
import { nextReadMs, observeNodeRead } from "../domain/node-reads.ts";
import { type NodeObservation, observeNodeGone } from "../domain/observe.ts";
import type { StateView } from "../domain/state.ts";
import { reconcile } from "./reconcile.ts";
import type { RunningService, ServiceContext } from "./service.ts";

/** When to look again after a read that was not logged, as when another replica's read came first. */
const REREAD_MS = 1_000;

const suspectedNodes = (state: StateView): EntityKey[] => Array.from(state.index(suspectsByNode).names(), nodeKey);

/**
 * Reads each node that is under suspicion when a read is due, and logs the result as evidence for the migration
 * verdict. `read` must ask the source of truth, not a cache. It resolves with undefined if the node does not exist,
 * and rejects if that cannot be known.
 */
export function readSuspectedNodes(
  context: Pick<ServiceContext, "reader" | "writer" | "clock" | "logger">,
  read: (name: string) => Promise<NodeObservation | undefined>,
): RunningService {
  const { reader, writer, clock } = context;
  return reconcile(context, {
    name: "suspected-nodes",
    concurrency: 16,
    subjects: suspectedNodes,
    affectedBy(state, { event, after }) {
      if (kindOf(event.entity) === "node") return [event.entity];
      if (event.entity === migrationPolicy.key) return suspectedNodes(state);
      return isSuspect(after) && after.placement ? [nodeKey(after.placement.nodeName)] : [];
    },
    async work(key) {
      const name = nameOf(key);
      const dueMs = nextReadMs(reader.state, name);
      const node = reader.state.nodeNamed(name);
      if (dueMs === undefined || !node) return undefined;
      const readMs = clock.now();
      if (readMs < dueMs) return dueMs;
      const versionBeforeRead = reader.state.versionOf(key);
      const seen = await read(name);
      if (seen) await writer.commit(observeNodeRead, { seen: { ...seen, after: versionBeforeRead }, readMs });
      else await writer.commit(observeNodeGone, { name, uid: node.uid });
      return clock.now() + REREAD_MS;
    },
  });
}
