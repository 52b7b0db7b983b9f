import { CONFIG_MAPS, type KubeObject, PODS, pathOf } from "../../shared/agones/kube-objects.ts";
import type { KubeClient } from "../../shared/kube/client.ts";
import type { RuntimeContext } from "../../shared/kube/context.ts";
import { sleep } from "../../shared/support/clock.ts";

/** The chart writes `stage` there, and kube-resources how far it is. */
export const TAKEOVER_CONFIG_MAP = "matchyard-takeover";

const DEPLOYMENTS = { root: "/apis/apps/v1", plural: "deployments" };
/** Each of these writes GameServers. The extensions allocate for kubectl. */
const WRITERS = /^agones-(controller|extensions|allocator|processor)(-|$)/;
const LOOK_EVERY_MS = 15_000;

interface Listed<Spec, Status> {
  items: KubeObject<Spec, Status>[];
}

type Deployments = Listed<{ replicas?: number }, unknown>;

const wantedWriter = ({ items }: Deployments) =>
  items.find(({ metadata, spec }) => WRITERS.test(metadata.name) && spec?.replicas !== 0);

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
  const deployments = await client.request<Deployments>(pathOf(DEPLOYMENTS, namespace), { signal });
  if (!deployments.items.some(({ metadata }) => metadata.name === "agones-controller"))
    return `namespace ${namespace} has no Deployment agones-controller; scale that to 0, and do not delete it`;
  const wanted = wantedWriter(deployments);
  if (wanted) return `the Deployment ${wanted.metadata.name} is not scaled to 0`;
  const pods = await client.request<Listed<unknown, { phase?: string }>>(pathOf(PODS, namespace), { signal });
  const running = pods.items.find(
    ({ metadata, status }) =>
      WRITERS.test(metadata.name) && status?.phase !== "Failed" && status?.phase !== "Succeeded",
  );
  return running && `the pod ${running.metadata.name} has not stopped`;
}

/** Complains for as long as Agones runs again. It stops nothing: only a person knows which of the two is meant to run. */
export async function watchForAgones(
  { client, clock, logger, signal }: Pick<RuntimeContext, "client" | "clock" | "logger" | "signal">,
  namespace: string,
): Promise<void> {
  for (; !signal.aborted; await sleep(clock, LOOK_EVERY_MS, signal)) {
    // The mirrors tell of an API server that is away.
    const wanted = await client
      .request<Deployments>(pathOf(DEPLOYMENTS, namespace), { signal })
      .then(wantedWriter, () => undefined);
    if (!wanted) continue;
    const fields = { namespace, deployment: wanted.metadata.name };
    logger.error(fields, "Agones runs again after the take-over, and servers can be handed out twice; scale it to 0");
  }
}
