import { asLogged } from "../../shared/domain/game-output.ts";
import { awaitsAdoptedPod } from "../../shared/domain/game-server.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import { observePod } from "../../shared/domain/observe.ts";
import { type RuntimeContext, report } from "../../shared/kube/context.ts";
import type { Informer } from "../../shared/kube/informer.ts";
import { isPodOf, type KubePod } from "../../shared/kube/kube-pod.ts";
import { podObservation } from "../../shared/kube/pod-facts.ts";
import { readPod } from "../../shared/kube/pod-reports.ts";
import { observePodMissing } from "./rules/missing-pod.ts";

/** Finds out what became of the pod of a server from Agones, if the watch shows none that is plainly its own. */
export async function findAdoptedPod(
  context: RuntimeContext,
  mirror: Informer<KubePod>,
  key: EntityKey,
): Promise<undefined> {
  const server = context.reader.state.server(key);
  if (!server || !awaitsAdoptedPod(server)) return;
  const copy = mirror.get(server.namespace, server.name);
  if (copy && isPodOf(server, copy)) return;
  const pod = await readPod(context, server);
  const reference = { key, uid: server.uid };
  // A pod that has lost its owner reference may still hold the match.
  if (pod && (isPodOf(server, pod) || pod.spec?.nodeName === server.placement?.nodeName)) {
    const seen = asLogged(podObservation(server, pod), context.settings["gameservers.logOutput"]);
    await report(context, observePod, { server: reference, pod: seen });
  } else await report(context, observePodMissing, reference);
}
