// Detects that the log was lost: it is blank, but the cluster has game servers that an earlier log was running.
import { GAME_SERVERS, type KubeObject, PODS, pathOf, type ResourceType } from "../../shared/agones/kube-objects.ts";
import { BASELINE_ANNOTATION, ROLE, ROLE_LABEL } from "../../shared/agones/names.ts";
import { isBlankLog } from "../../shared/domain/recovery.ts";
import type { KubeContext } from "../../shared/kube/context.ts";
import { sleep } from "../../shared/support/clock.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { getOwn } from "../../shared/support/records.ts";

const RETRY_MS = 1_000;
const PAGE_SIZE = "500";

interface ListPage {
  items: KubeObject[];
  metadata: { continue?: string };
}

/** Agones's pods have the same label as ours, but only our sidecar is given a gateway's URL. */
const isOurPod = ({ metadata, spec }: KubeObject): boolean =>
  !metadata.deletionTimestamp && JSON.stringify(spec).includes('"MATCHYARD_GATEWAY_URL"');

/** After a take-over, a pod with Agones's sidecar may be ours too. Only the baseline on its GameServer shows that. */
function isOfAnotherLog({ metadata }: KubeObject, logId: string): boolean {
  const baseline = getOwn(metadata.annotations, BASELINE_ANNOTATION);
  return baseline !== undefined && !metadata.deletionTimestamp && !baseline.includes(JSON.stringify(logId));
}

async function hasAny(
  { client, signal }: KubeContext,
  type: ResourceType,
  matches: (object: KubeObject) => boolean,
  labelSelector?: string,
): Promise<boolean> {
  let continueToken: string | undefined;
  do {
    const query = { labelSelector, limit: PAGE_SIZE, continue: continueToken };
    const page: ListPage = await client.request<ListPage>(pathOf(type), { query, signal });
    if (page.items.some(matches)) return true;
    continueToken = page.metadata.continue;
  } while (continueToken);
  return false;
}

async function hasOurServers(context: KubeContext): Promise<boolean> {
  if (await hasAny(context, PODS, isOurPod, `${ROLE_LABEL}=${ROLE}`)) return true;
  if (context.settings["kube.takeOverFrom"] === "") return false;
  return hasAny(context, GAME_SERVERS, (server) => isOfAnotherLog(server, context.reader.state.logId));
}

/** Whether our game pods run beside a log that no runtime has worked with. It waits for the API server if need be. */
export async function isBlankBesidePods(context: KubeContext): Promise<boolean> {
  const { reader, clock, logger, signal } = context;
  let hasWarned = false;
  while (!signal.aborted && isBlankLog(reader.state)) {
    try {
      // The log is checked again, because another replica may have begun to use it while the objects were listed.
      return (await hasOurServers(context)) && isBlankLog(reader.state);
    } catch (error) {
      if (!hasWarned) logger.warn({ cause: messageOf(error) }, "cannot list the pods; retrying");
      hasWarned = true;
      await sleep(clock, RETRY_MS, signal);
    }
  }
  return false;
}
