import { setMaxListeners } from "node:events";
import type { KubeObject } from "../../shared/agones/kube-objects.ts";
import { isPlay } from "../../shared/domain/events.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import type { KubeClient } from "../../shared/kube/client.ts";
import { Informer } from "../../shared/kube/informer.ts";
import { OBJECT_WITHIN_MS, reportObjectWrites } from "../../shared/kube/object-writes.ts";
import { reconcile } from "../../shared/service/reconcile.ts";
import type { RunningService, ServiceContext } from "../../shared/service/service.ts";
import { RateLimiter } from "../../shared/support/rate-limiter.ts";
import { mapValues } from "../../shared/support/records.ts";
import { Backlog } from "./backlog.ts";
import { Burst } from "./burst.ts";
import { readopt } from "./readopt.ts";
import { directlyAffected, totalsAffected } from "./rules/affected.ts";
import { KINDS, keyOfObject, SYNCED_KINDS } from "./rules/kinds.ts";
import { controllerOf } from "./rules/take-over.ts";
import { type Mirrors, Sync } from "./sync.ts";
import { Takeover } from "./takeover.ts";
import { Waiters } from "./waiters.ts";

const OBJECTS_AT_ONCE = 16;
/** A fleet's totals change with each of its servers. They are written this often at most. */
const TOTALS_EVERY_MS = 250;

export interface Syncing extends RunningService {
  /** Brings one resource and its object in step now. Resolves when they are, or else after `withinMs`. */
  settle(key: EntityKey, withinMs: number): Promise<void>;
}

/** Keeps Fleets, GameServerSets and GameServers in step with the log, in both directions. */
export function startSyncing(context: ServiceContext, client: KubeClient): Syncing {
  const { reader, clock, logger, settings } = context;
  const stopping = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);
  const mirrors = mapValues(KINDS, ({ type }) => new Informer<KubeObject>({ client, clock, logger, type })) as Mirrors;
  const sync = new Sync({
    ...context,
    client,
    mirrors,
    signal,
    pacer: new RateLimiter(clock, settings["kube.writesPerSecond"]),
  });
  const backlog = new Backlog(clock);
  const waiters = new Waiters(clock);
  const burst = new Burst(clock, (key) => queue.mark(key));
  const takeover = new Takeover({ ...context, client, signal }, mirrors);
  const listed = (async () => {
    await takeover.agonesHasStopped();
    await Promise.all(SYNCED_KINDS.map((kind) => mirrors[kind].start()));
    await takeover.adopt();
    await readopt(context, mirrors, signal);
  })();
  // It fails when the service stops or the log is damaged, and each piece of work that waits for it says so.
  listed.catch(() => {});
  const staleTotals = new Set<EntityKey>();
  let cancelTotals: (() => void) | undefined;

  function markTotalsSoon(key: EntityKey): void {
    staleTotals.add(key);
    cancelTotals ??= clock.after(TOTALS_EVERY_MS, () => {
      cancelTotals = undefined;
      for (const stale of staleTotals) queue.mark(stale);
      staleTotals.clear();
    });
  }

  const { queue, stop } = reconcile(context, {
    name: "objects",
    concurrency: OBJECTS_AT_ONCE,
    subjects: (state) =>
      SYNCED_KINDS.flatMap((kind) => [
        ...Array.from(state.all(kind), ({ key }) => key),
        ...Array.from(mirrors[kind].values(), (object) => keyOfObject(kind, object)),
      ]),
    affectedBy(state, change): EntityKey[] {
      const keys = directlyAffected(state, change);
      for (const key of keys) backlog.add(key);
      for (const key of totalsAffected(state, change)) markTotalsSoon(key);
      return isPlay(change.event) ? keys.filter((key) => !burst.holds(key, queue.size)) : keys;
    },
    async work(key) {
      await listed;
      if (signal.aborted || !reader.current) return undefined;
      const caughtUp = backlog.begin(key);
      const release = waiters.begin(key);
      const step = await sync.step(key);
      if (step === "again") queue.mark(key);
      if (step !== "done") return undefined;
      caughtUp();
      release();
      return undefined;
    },
  });
  for (const kind of SYNCED_KINDS) {
    mirrors[kind].onChange.add(({ item, deleted }) => {
      // Its set may have been waiting for it to go.
      const owner = deleted && controllerOf(item, "GameServerSet");
      if (owner) markTotalsSoon(owner.key);
      // The echo of our own write to a busy fleet's status must not start the next one at once.
      const key = keyOfObject(kind, item);
      if (!staleTotals.has(key)) queue.mark(key);
    });
  }

  function settle(key: EntityKey, withinMs: number): Promise<void> {
    queue.mark(key);
    return waiters.add(key, withinMs);
  }
  const stopReporting = reportObjectWrites(context.nats, async (key, position) => {
    await reader.reach(position);
    await settle(key, OBJECT_WITHIN_MS);
  });

  return {
    settle,
    notReadyReason: () =>
      takeover.isWaiting ? undefined : SYNCED_KINDS.map((kind) => mirrors[kind].notReadyReason).find(Boolean),
    metrics: () => backlog.registry.metrics(),
    async stop() {
      stopReporting();
      cancelTotals?.();
      burst.stop();
      const stopped = stop();
      stopping.abort();
      await Promise.all([stopped, ...SYNCED_KINDS.map((kind) => mirrors[kind].stop())]);
    },
  };
}
