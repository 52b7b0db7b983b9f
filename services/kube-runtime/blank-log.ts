import { GAME_SERVERS, type KubeObject, PODS, pathOf, type ResourceType } from "../../shared/agones/kube-objects.ts";
import { BASELINE_ANNOTATION, ROLE, ROLE_LABEL } from "../../shared/agones/names.ts";
import { isBlank } from "../../shared/domain/recovery.ts";
import type { RuntimeContext } from "../../shared/kube/context.ts";
import { sleep } from "../../shared/support/clock.ts";
import { messageOf } from "../../shared/support/errors.ts";

import { own } from "../../shared/support/records.ts";

const RETRY_MS = 1_000;
const PAGE_SIZE = "500";

/** Agones's pods bear the same label, but only our sidecar is told of a gateway. */
const isOurs = ({ metadata, spec }: KubeObject): boolean =>
  !metadata.deletionTimestamp && JSON.stringify(spec).includes('"MATCHYARD_GATEWAY_URL"');

/** After a take-over, a pod with Agones's sidecar may be ours too. Only its GameServer says so. */
function isOfAnotherLog({ metadata }: KubeObject, logId: string): boolean {
  const baseline = own(metadata.annotations, BASELINE_ANNOTATION);
  return baseline !== undefined && !metadata.deletionTimestamp && !baseline.includes(JSON.stringify(logId));
}

async function hasAny(
  { client, signal }: RuntimeContext,
  type: ResourceType,
  passes: (object: KubeObject) => boolean,
  labelSelector?: string,
) {
  let page: { items: KubeObject[]; metadata: { continue?: string } } | undefined;
  do {
    const query: Record<string, string | undefined> = {
      labelSelector,
      limit: PAGE_SIZE,
      continue: page?.metadata.continue,
    };
    page = await client.request<NonNullable<typeof page>>(pathOf(type), { query, signal });
    if (page.items.some(passes)) return true;
  } while (page.metadata.continue);
  return false;
}

/** Whether our game pods run beside a log that no runtime has worked with. It waits for the API server if need be. */
export async function isBlankBesidePods(context: RuntimeContext): Promise<boolean> {
  const { reader, settings, clock, logger, signal } = context;
  const isAdopted = (server: KubeObject) => isOfAnotherLog(server, reader.state.logId);
  for (let complained = false; !signal.aborted && isBlank(reader.state); complained = true) {
    try {
      const found =
        (await hasAny(context, PODS, isOurs, `${ROLE_LABEL}=${ROLE}`)) ||
        (settings["kube.takeOverFrom"] !== "" && (await hasAny(context, GAME_SERVERS, isAdopted)));
      return found && isBlank(reader.state);
    } catch (error) {
      if (!complained) logger.warn({ cause: messageOf(error) }, "cannot list the pods; retrying");
      await sleep(clock, RETRY_MS, signal);
    }
  }
  return false;
}
