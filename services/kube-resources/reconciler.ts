// The work queue around sync.ts: what queues a key, in what order the service starts, and who waits for a key.
import { setMaxListeners } from "node:events";
import { isGameplayEvent } from "../../shared/domain/events.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import type { KubeClient } from "../../shared/kube/client.ts";
import { OBJECT_WITHIN_MS, reportObjectWrites } from "../../shared/kube/object-writes.ts";
import { reconcile } from "../../shared/service/reconcile.ts";
import type { RunningService, ServiceContext } from "../../shared/service/service.ts";
import { Standby } from "../../shared/service/standby.ts";
import { Backlog, Waiters } from "./backlog.ts";
import { BurstDebouncer } from "./burst.ts";
import { createInformers } from "./informers.ts";
import { readopt } from "./readopt.ts";
import { directlyAffected, totalsAffected } from "./rules/affected.ts";
import { controllerOf, keyOfObject, SYNCED_KINDS } from "./rules/kinds.ts";
import { Sync } from "./sync.ts";
import { AgonesObjects } from "./takeover/agones-objects.ts";
import { TakeoverRunner } from "./takeover/takeover.ts";

const OBJECTS_AT_ONCE = 32;
/** A fleet's totals change with each of its servers. They are written this often at most. */
const TOTALS_EVERY_MS = 250;

export interface ResourceReconciler extends RunningService {
  /** Brings one resource and its object in step now. Resolves when they are, or else after `withinMs`. */
  settle(key: EntityKey, withinMs: number): Promise<void>;
  /** Whether an older replica is doing the writes. */
  isStandingBy(): boolean;
  /** Whether writes are being held back for a burst of allocations. */
  isInBurst(): boolean;
}

/** Keeps the custom resources in step with the log, in both directions. */
export function startReconciler(service: ServiceContext, client: KubeClient): ResourceReconciler {
  const { reader, writer, clock, nats } = service;
  const stopping = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);
  const context = { ...service, client, signal };
  const informers = createInformers(context);
  const agonesObjects = new AgonesObjects(context, informers);
  const takeover = new TakeoverRunner(context, informers, agonesObjects);
  const sync = new Sync(context, informers, agonesObjects);
  const backlog = new Backlog(clock, () => standby.isStandingBy);
  const waiters = new Waiters(clock);
  const burst = new BurstDebouncer(clock, mark, () => reader.isPaused);
  const standby: Standby = new Standby({
    nats,
    clock,
    name: "objects",
    lagMs() {
      if (writer.notReadyReason || informerProblem() || queue.isStalled) return undefined;
      return Math.max(queue.lagMs, burst.heldMs ?? 0);
    },
    release: (key) => queue.mark(key),
  });

  /** A key for which a caller waits is not left to another replica. */
  function mark(key: EntityKey): void {
    if (waiters.has(key) || !standby.holds(key)) queue.mark(key);
  }

  function informerProblem(): string | undefined {
    return SYNCED_KINDS.map((kind) => informers[kind].notReadyReason).find(Boolean);
  }

  /** In an ordinary start there is no take-over and no recovery, and only the informers have anything to do. */
  async function prepare(): Promise<void> {
    await takeover.waitUntilAgonesStops();
    await Promise.all(SYNCED_KINDS.map((kind) => informers[kind].start()));
    await takeover.takeOver();
    await readopt(context, informers);
  }
  const prepared = prepare();
  // It rejects when the service stops or the log is damaged. Each piece of work that awaits it reports that.
  prepared.catch(() => {});

  const staleTotals = new Set<EntityKey>();
  let cancelTotals: (() => void) | undefined;

  function markTotalsSoon(key: EntityKey): void {
    staleTotals.add(key);
    cancelTotals ??= clock.after(TOTALS_EVERY_MS, () => {
      cancelTotals = undefined;
      for (const stale of staleTotals) mark(stale);
      staleTotals.clear();
    });
  }

  const { queue, stop } = reconcile(context, {
    name: "objects",
    concurrency: OBJECTS_AT_ONCE,
    subjects: (state) =>
      SYNCED_KINDS.flatMap((kind) => [
        ...Array.from(state.all(kind), ({ key }) => key),
        ...Array.from(informers[kind].values(), (object) => keyOfObject(kind, object)),
      ]),
    affectedBy(state, change): EntityKey[] {
      if (change.event.type === "Allocated") burst.countAllocation();
      for (const key of directlyAffected(state, change)) {
        backlog.add(key);
        if (!isGameplayEvent(change.event) || !burst.holds(key)) mark(key);
      }
      for (const key of totalsAffected(state, change)) markTotalsSoon(key);
      return [];
    },
    async work(key) {
      await prepared;
      if (signal.aborted || !reader.current) return undefined;
      const clearBacklog = backlog.begin(key);
      const releaseWaiters = waiters.begin(key);
      const result = await sync.step(key);
      if (typeof result === "number") return result;
      if (result === "requeue") mark(key);
      if (result === "done") {
        clearBacklog();
        releaseWaiters();
      }
      return undefined;
    },
  });
  for (const kind of SYNCED_KINDS) {
    informers[kind].onChange.add(({ item, deleted }) => {
      // The deletion of its set's object may have been waiting for this server to go.
      const owner = deleted && controllerOf(item, "GameServerSet");
      if (owner) markTotalsSoon(owner.key);
      // The echo of our own write to a busy fleet's status must not start the next one at once.
      const key = keyOfObject(kind, item);
      if (!staleTotals.has(key)) mark(key);
    });
  }

  function settle(key: EntityKey, withinMs: number): Promise<void> {
    queue.mark(key);
    return waiters.add(key, withinMs);
  }
  const stopReporting = reportObjectWrites(nats, async (key, position) => {
    await reader.reach(position);
    await settle(key, OBJECT_WITHIN_MS);
  });

  return {
    settle,
    isStandingBy: () => standby.isStandingBy,
    isInBurst: () => burst.heldMs !== undefined,
    notReadyReason: () => (takeover.isWaitingForAgones ? undefined : informerProblem()),
    metrics: () => backlog.registry.metrics(),
    async stop() {
      stopReporting();
      cancelTotals?.();
      burst.stop();
      standby.stop();
      const stopped = stop();
      stopping.abort();
      await Promise.all([stopped, ...SYNCED_KINDS.map((kind) => informers[kind].stop())]);
    },
  };
}
