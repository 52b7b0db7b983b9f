// Checks that Agones has stopped, and stays stopped. Two control planes at once could hand a server out twice.
import { CONFIG_MAPS, type KubeObject, PODS, pathOf } from "../../../shared/agones/kube-objects.ts";
import type { KubeClient } from "../../../shared/kube/client.ts";
import type { KubeContext } from "../../../shared/kube/context.ts";
import { sleep } from "../../../shared/support/clock.ts";

/** The Helm chart writes `stage` to this ConfigMap, and kube-resources writes the take-over's progress. */
export const TAKEOVER_CONFIG_MAP = "matchyard-takeover";

const DEPLOYMENTS = { root: "/apis/apps/v1", plural: "deployments" };
/** The parts of Agones that write GameServers. Its extensions do so when they allocate for kubectl. */
const WRITERS = /^agones-(controller|extensions|allocator|processor)(-|$)/;
const CHECK_EVERY_MS = 15_000;

interface ObjectList<Spec, Status> {
  items: KubeObject<Spec, Status>[];
}

type Deployments = ObjectList<{ replicas?: number }, unknown>;

const findScaledUpWriter = ({ items }: Deployments) =>
  items.find(({ metadata, spec }) => WRITERS.test(metadata.name) && spec?.replicas !== 0);

/**
 * Resolves with undefined only if live reads show that Agones has stopped. The absence of its Deployments is no proof,
 * because Agones may be in another namespace.
 */
export async function whyAgonesMayRun(
  client: KubeClient,
  namespace: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const configMap = await client.find<{ data?: { stage?: string } }>(
    pathOf(CONFIG_MAPS, namespace, TAKEOVER_CONFIG_MAP),
    signal,
  );
  if (configMap?.data?.stage !== "active") return "the Helm value takeover is not active";
  const deployments = await client.request<Deployments>(pathOf(DEPLOYMENTS, namespace), { signal });
  if (!deployments.items.some(({ metadata }) => metadata.name === "agones-controller")) {
    return `namespace ${namespace} has no Deployment agones-controller; scale that to 0, and do not delete it`;
  }
  const scaledUp = findScaledUpWriter(deployments);
  if (scaledUp) return `the Deployment ${scaledUp.metadata.name} is not scaled to 0`;
  const pods = await client.request<ObjectList<unknown, { phase?: string }>>(pathOf(PODS, namespace), { signal });
  const running = pods.items.find(
    ({ metadata, status }) =>
      WRITERS.test(metadata.name) && status?.phase !== "Failed" && status?.phase !== "Succeeded",
  );
  return running && `the pod ${running.metadata.name} has not stopped`;
}

/** Logs errors for as long as Agones runs again. It stops nothing: only a person knows which of the two should run. */
export async function watchForAgones(
  { client, clock, logger, signal }: Pick<KubeContext, "client" | "clock" | "logger" | "signal">,
  namespace: string,
): Promise<void> {
  while (!signal.aborted) {
    // A failed read is ignored, because the informers report an API server that is away.
    const scaledUp = await client
      .request<Deployments>(pathOf(DEPLOYMENTS, namespace), { signal })
      .then(findScaledUpWriter, () => undefined);
    if (scaledUp) {
      const fields = { namespace, deployment: scaledUp.metadata.name };
      logger.error(fields, "Agones runs again after the take-over, and servers can be handed out twice; scale it to 0");
    }
    await sleep(clock, CHECK_EVERY_MS, signal);
  }
}
