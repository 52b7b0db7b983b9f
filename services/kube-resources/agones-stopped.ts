import type { KubeClient } from "../../shared/kube/client.ts";
import { CONFIG_MAPS, type KubeObject, PODS, pathOf } from "../../shared/kube/objects.ts";

/** The chart writes `stage` there, and kube-resources how far it is. */
export const TAKEOVER_CONFIG_MAP = "matchyard-takeover";

const DEPLOYMENTS = { root: "/apis/apps/v1", plural: "deployments" };
/** Each of these writes GameServers. The extensions allocate for kubectl. */
const WRITERS = /^agones-(controller|extensions|allocator|processor)(-|$)/;

interface Listed<Spec, Status> {
  items: KubeObject<Spec, Status>[];
}

/** What a take-over still waits for, from live reads. Absence is no proof: Agones may be in another namespace. */
export async function awaitedFromAgones(
  client: KubeClient,
  namespace: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const order = await client.find<{ data?: { stage?: string } }>(
    pathOf(CONFIG_MAPS, namespace, TAKEOVER_CONFIG_MAP),
    signal,
  );
  if (order?.data?.stage !== "active") return "the Helm value takeover is not active";
  const deployments = await client.request<Listed<{ replicas?: number }, unknown>>(pathOf(DEPLOYMENTS, namespace), {
    signal,
  });
  if (!deployments.items.some(({ metadata }) => metadata.name === "agones-controller"))
    return `namespace ${namespace} has no Deployment agones-controller; scale that to 0, and do not delete it`;
  const wanted = deployments.items.find(({ metadata, spec }) => WRITERS.test(metadata.name) && spec?.replicas !== 0);
  if (wanted) return `the Deployment ${wanted.metadata.name} is not scaled to 0`;
  const pods = await client.request<Listed<unknown, { phase?: string }>>(pathOf(PODS, namespace), { signal });
  const running = pods.items.find(
    ({ metadata, status }) =>
      WRITERS.test(metadata.name) && status?.phase !== "Failed" && status?.phase !== "Succeeded",
  );
  return running && `the pod ${running.metadata.name} has not stopped`;
}
