import type { EntityKey } from "../../shared/domain/keys.ts";
import { type Reconciling, reconcile } from "../../shared/service/reconcile.ts";
import type { StartService } from "../../shared/service/service.ts";
import { Driver } from "./driver.ts";
import { affectedBy } from "./rules/affected.ts";

const DECISIONS_AT_ONCE = 500;

export const start: StartService = async (context) => {
  const drivers = new Map<EntityKey, Driver>();

  function driverOf(key: EntityKey): Driver | undefined {
    const autoscaler = context.reader.state.get("fas", key);
    const known = drivers.get(key);
    const isLive = autoscaler !== undefined && autoscaler.deletionMs === undefined;
    if (isLive && known?.drives(autoscaler)) return known;
    known?.close();
    drivers.delete(key);
    if (isLive) drivers.set(key, new Driver(context, autoscaler, () => reconciling.queue.mark(key)));
    return drivers.get(key);
  }

  const reconciling: Reconciling = reconcile(context, {
    name: "autoscale",
    // After a reload, a driver's autoscaler may be gone.
    subjects: (state) => [...drivers.keys(), ...[...state.all("fas")].map(({ key }) => key)],
    affectedBy,
    work: (key) => driverOf(key)?.step(),
    concurrency: DECISIONS_AT_ONCE,
  });

  return {
    async stop() {
      const stopped = reconciling.stop();
      for (const driver of drivers.values()) driver.close();
      await stopped;
    },
  };
};
