// The two ways in which a server can fail to have a pod: an adopted one's is gone, or the API server refuses a new one.
import { awaitsAdoptedPod } from "../../../shared/domain/game-server.ts";
import type { ServerReference } from "../../../shared/domain/observe.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";

/** The server had a pod under Agones, and a live read finds none. */
export const observePodMissing: Rule<ServerReference> = {
  name: "observe-pod-missing",
  version: 1,
  decide(state, { key: entity, uid }) {
    const server = state.server(entity);
    if (server?.uid !== uid || !awaitsAdoptedPod(server)) return nothing;
    return emit({
      type: "MarkedUnhealthy",
      entity,
      reason: "PodDeleted",
      message: "its pod was gone when it was adopted",
    });
  },
};

/** These pass by themselves: a new namespace gets its service account and its quota's totals a moment later. */
const TRANSIENT_MESSAGE = /error looking up service account|status unknown for quota/;
/** Malformed or denied by a webhook, forbidden, too large, and invalid. */
const REFUSAL_STATUSES = [400, 403, 413, 422];

/** Whether sending the same pod again would get the same answer. */
export const isRefusal = ({ status, message }: { status: number; message: string }): boolean =>
  REFUSAL_STATUSES.includes(status) && !TRANSIENT_MESSAGE.test(message);

/** Advice to append to a refusal's message, if its cause is that Matchyard has no rights in the namespace. */
export const adviceFor = (message: string): string =>
  message.includes('cannot create resource "pods"')
    ? "; add the namespace to the Helm value gameservers.namespaces, or set gameservers.anyNamespace=true"
    : "";
