import { Gauge, Registry } from "prom-client";
import { PODS } from "../../shared/agones/kube-objects.ts";
import { ROLE, ROLE_LABEL } from "../../shared/agones/names.ts";
import { isPlay } from "../../shared/domain/events.ts";
import type { Change } from "../../shared/domain/evolve/evolve.ts";
import { type EntityKey, kindOf, serverKey } from "../../shared/domain/keys.ts";
import type { StateView } from "../../shared/domain/state.ts";
import { wakingAfterAdoption } from "../../shared/domain/takeover.ts";
import type { RuntimeContext } from "../../shared/kube/context.ts";
import { Informer } from "../../shared/kube/informer.ts";
import { type KubePod, slimPod } from "../../shared/kube/kube-pod.ts";
import { PodReports } from "../../shared/kube/pod-reports.ts";
import { reconcile } from "../../shared/service/reconcile.ts";
import type { RunningService } from "../../shared/service/service.ts";
import { findAdoptedPod } from "./adopted-pods.ts";
import { PodEffects } from "./pod-effects.ts";

const PODS_AT_ONCE = 32;
const subjects = (state: StateView): EntityKey[] => Array.from(state.all("gs"), ({ key }) => key);

function affectedBy(_state: StateView, { event }: Change): EntityKey[] {
  return kindOf(event.entity) === "gs" && !isPlay(event) ? [event.entity] : [];
}

/** Reports and effects have a queue each, so that news of a crash never waits behind paced writes. */
export function followPods(context: RuntimeContext): RunningService {
  const mirror = new Informer<KubePod>({
    ...context,
    type: PODS,
    labelSelector: `${ROLE_LABEL}=${ROLE}`,
    slim: slimPod,
  });
  const listed = mirror.start();
  const reports = new PodReports(context, mirror);
  const facts = { work: (key: EntityKey) => findAdoptedPod(context, mirror, key).then(() => reports.work(key)) };
  const running = [facts, new PodEffects(context, mirror)].map((worker) =>
    reconcile(context, {
      name: "pods",
      concurrency: PODS_AT_ONCE,
      ...wakingAfterAdoption({ subjects, affectedBy }),
      async work(key) {
        await listed;
        return context.signal.aborted ? undefined : worker.work(key);
      },
    }),
  );
  mirror.onChange.add(({ item: { metadata } }) => {
    for (const { queue } of running) queue.mark(serverKey(metadata.namespace ?? "", metadata.name));
  });
  const registry = new Registry();
  const troubled = new Gauge({
    name: "matchyard_pods_unable_to_start",
    help: "Game pods with a container that cannot start, as when its image cannot be pulled.",
    registers: [registry],
  });
  return {
    notReadyReason: () => mirror.notReadyReason,
    metrics() {
      troubled.set(reports.troubled);
      return registry.metrics();
    },
    async stop() {
      await Promise.all([...running.map(({ stop }) => stop()), mirror.stop()]);
    },
  };
}
