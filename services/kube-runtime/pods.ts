// The two reconcilers of game pods: one logs what happens to them, and one creates and deletes them.
import { Gauge, Registry } from "prom-client";
import { PODS } from "../../shared/agones/kube-objects.ts";
import { ROLE, ROLE_LABEL } from "../../shared/agones/names.ts";
import { isGameplayEvent } from "../../shared/domain/events.ts";
import type { Change } from "../../shared/domain/evolve/evolve.ts";
import { podReportToLog } from "../../shared/domain/game-output.ts";
import { awaitsAdoptedPod } from "../../shared/domain/game-server.ts";
import { type EntityKey, kindOf, serverKey } from "../../shared/domain/keys.ts";
import { observePod } from "../../shared/domain/observe.ts";
import type { WakeAtMs } from "../../shared/domain/rule.ts";
import type { StateView } from "../../shared/domain/state.ts";
import { wakingAfterAdoption } from "../../shared/domain/takeover.ts";
import { type KubeContext, readPod, report } from "../../shared/kube/context.ts";
import { Informer } from "../../shared/kube/informer.ts";
import { isPodOf, type KubePod, slimPod } from "../../shared/kube/kube-pod.ts";
import { podObservation } from "../../shared/kube/pod-facts.ts";
import { PodReports } from "../../shared/kube/pod-reports.ts";
import { type RunningReconciler, reconcile } from "../../shared/service/reconcile.ts";
import type { RunningService } from "../../shared/service/service.ts";
import { PodEffects } from "./pod-effects.ts";
import { observePodMissing } from "./rules/pod-failures.ts";

const PODS_AT_ONCE = 32;

const subjects = (state: StateView): EntityKey[] => Array.from(state.all("gs"), ({ key }) => key);

function affectedBy(_state: StateView, { event }: Change): EntityKey[] {
  return kindOf(event.entity) === "gs" && !isGameplayEvent(event) ? [event.entity] : [];
}

/** Finds out what became of the pod of a server from Agones, if the informer has none that is plainly its own. */
async function findAdoptedPod(context: KubeContext, informer: Informer<KubePod>, key: EntityKey): Promise<void> {
  const server = context.reader.state.server(key);
  if (!server || !awaitsAdoptedPod(server)) return;
  const cached = informer.get(server.namespace, server.name);
  if (cached && isPodOf(server, cached)) return;
  const pod = await readPod(context, server);
  const reference = { key, uid: server.uid };
  // A pod that has lost its owner reference may still hold the match, so being on the server's node is enough.
  if (pod && (isPodOf(server, pod) || pod.spec?.nodeName === server.placement?.nodeName)) {
    const observation = podReportToLog(podObservation(server, pod), context.settings["gameservers.logOutput"]);
    await report(context, observePod, { server: reference, pod: observation });
  } else {
    await report(context, observePodMissing, reference);
  }
}

export function followPods(context: KubeContext): RunningService {
  const informer = new Informer<KubePod>({
    ...context,
    type: PODS,
    labelSelector: `${ROLE_LABEL}=${ROLE}`,
    slim: slimPod,
  });
  const listed = informer.start();
  const reports = new PodReports(context, informer);
  const effects = new PodEffects(context, informer);

  function reconcilePods(work: (key: EntityKey) => Promise<WakeAtMs>): RunningReconciler {
    return reconcile(context, {
      name: "pods",
      concurrency: PODS_AT_ONCE,
      ...wakingAfterAdoption({ subjects, affectedBy }),
      async work(key) {
        await listed;
        return context.signal.aborted ? undefined : work(key);
      },
    });
  }

  // Each has its own queue, so that the report of a crash never waits behind rate-limited writes.
  const reporting = reconcilePods(async (key) => {
    await findAdoptedPod(context, informer, key);
    return reports.work(key);
  });
  const writing = reconcilePods((key) => effects.work(key));
  informer.onChange.add(({ item: { metadata } }) => {
    const key = serverKey(metadata.namespace ?? "", metadata.name);
    reporting.queue.mark(key);
    writing.queue.mark(key);
  });

  const registry = new Registry();
  const unableToStart = new Gauge({
    name: "matchyard_pods_unable_to_start",
    help: "Game pods with a container that cannot start, as when its image cannot be pulled.",
    registers: [registry],
  });
  return {
    notReadyReason: () => informer.notReadyReason,
    metrics() {
      unableToStart.set(reports.unableToStart);
      return registry.metrics();
    },
    async stop() {
      await Promise.all([reporting.stop(), writing.stop(), informer.stop()]);
    },
  };
}
