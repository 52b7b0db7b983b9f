import type { EntityKey } from "../../shared/domain/keys.ts";
import { type RunningReconciler, reconcile } from "../../shared/service/reconcile.ts";
import type { StartService } from "../../shared/service/service.ts";
import { autoscalersAffectedBy } from "./rules/autoscale.ts";
import { AutoscalerRunner } from "./runner.ts";

const DECISIONS_AT_ONCE = 500;

export const start: StartService = async (context) => {
  const runners = new Map<EntityKey, AutoscalerRunner>();

  /** Starts, replaces or closes the autoscaler's runner as needed, so that it is always of the current generation. */
  function runnerOf(key: EntityKey): AutoscalerRunner | undefined {
    const autoscaler = context.reader.state.get("fas", key);
    const existing = runners.get(key);
    const isLive = autoscaler !== undefined && autoscaler.deletionMs === undefined;
    if (isLive && existing?.isFor(autoscaler)) return existing;
    existing?.close();
    runners.delete(key);
    if (!isLive) return undefined;
    const runner = new AutoscalerRunner(context, autoscaler, () => reconciling.queue.mark(key));
    runners.set(key, runner);
    return runner;
  }

  const reconciling: RunningReconciler = reconcile(context, {
    name: "autoscale",
    // The runners are included because, after a reload, a runner's autoscaler may be gone.
    subjects: (state) => [...runners.keys(), ...[...state.all("fas")].map(({ key }) => key)],
    affectedBy: autoscalersAffectedBy,
    work: (key) => runnerOf(key)?.step(),
    concurrency: DECISIONS_AT_ONCE,
  });

  return {
    async stop() {
      const stopped = reconciling.stop();
      for (const runner of runners.values()) runner.close();
      await stopped;
    },
  };
};
