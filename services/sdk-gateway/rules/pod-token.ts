// Whether a Kubernetes service account token proves that its bearer is a server's own pod.
import { GATEWAY_AUDIENCE } from "../../../shared/agones/kube-objects.ts";
import { type EntityKey, serverKey } from "../../../shared/domain/keys.ts";
import type { ServerIdentity } from "../../../shared/domain/sdk-call.ts";
import type { StateView } from "../../../shared/domain/state.ts";

export interface PodIdentity {
  /** The server that has the pod's namespace and name. */
  key: EntityKey;
  podUid: string;
}

/** The `status` of a TokenReview. */
export interface ReviewStatus {
  authenticated?: boolean;
  audiences?: string[];
  user?: { username?: string; extra?: Record<string, string[]> };
}

/** The server that a connection may speak for, or else the HTTP status and the reason of its refusal. */
export type Admission = { server: ServerIdentity } | { status: number; why: string };

/** The pod that a reviewed token is bound to. A review by an authenticator that ignores audiences does not count. */
export function reviewedPod({ authenticated, audiences, user }: ReviewStatus): PodIdentity | undefined {
  if (!authenticated || !audiences?.includes(GATEWAY_AUDIENCE)) return undefined;
  const namespace = /^system:serviceaccount:([^:]+):[^:]+$/.exec(user?.username ?? "")?.[1];
  const name = user?.extra?.["authentication.kubernetes.io/pod-name"]?.[0];
  const podUid = user?.extra?.["authentication.kubernetes.io/pod-uid"]?.[0];
  return namespace && name && podUid ? { key: serverKey(namespace, name), podUid } : undefined;
}

/** Anyone who may create pods can choose a name, so only the logged UID makes a pod a server's own. */
export function admitPod(state: StateView, { key, podUid }: PodIdentity): Admission {
  const server = state.server(key);
  if (server && !server.pod) return { status: 503, why: "the GameServer's pod is not logged yet; try again" };
  if (server?.pod?.uid !== podUid || server.pod.gone) {
    return { status: 403, why: "the token is not of this GameServer's pod" };
  }
  return { server: { key, uid: server.uid } };
}
