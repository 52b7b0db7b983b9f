import { ROLE, ROLE_LABEL } from "../../shared/agones/names.ts";
import { isBlank } from "../../shared/domain/recovery.ts";
import type { RuntimeContext } from "../../shared/kube/context.ts";
import { type KubeObject, PODS, pathOf } from "../../shared/kube/objects.ts";
import { sleep } from "../../shared/support/clock.ts";
import { messageOf } from "../../shared/support/errors.ts";

const RETRY_MS = 1_000;
const PODS_LOOKED_AT = "100";

/** Agones's pods bear the same label, but only our sidecar is told of a gateway. */
const isOurs = ({ metadata, spec }: KubeObject): boolean =>
  !metadata.deletionTimestamp && JSON.stringify(spec).includes('"MATCHYARD_GATEWAY_URL"');

/** Whether game pods run beside a log that no runtime has worked with. It waits for the API server if need be. */
export async function isBlankBesidePods({ reader, client, clock, logger, signal }: RuntimeContext): Promise<boolean> {
  const query = { labelSelector: `${ROLE_LABEL}=${ROLE}`, limit: PODS_LOOKED_AT };
  for (let complained = false; !signal.aborted && isBlank(reader.state); complained = true) {
    try {
      const { items } = await client.request<{ items: KubeObject[] }>(pathOf(PODS), { query, signal });
      return items.some(isOurs) && isBlank(reader.state);
    } catch (error) {
      if (!complained) logger.warn({ cause: messageOf(error) }, "cannot list the pods; retrying");
      await sleep(clock, RETRY_MS, signal);
    }
  }
  return false;
}
