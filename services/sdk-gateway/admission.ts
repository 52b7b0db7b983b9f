// Decides which sidecars may connect, and which server each of them speaks for.
import type { IncomingMessage } from "node:http";
import { mayBeLost } from "../../shared/domain/recovery.ts";
import type { ServerIdentity } from "../../shared/domain/sdk-call.ts";
import type { Reader } from "../../shared/log/reader.ts";
import { SIDECAR_PATH } from "../../shared/sdk/protocol.ts";
import { verifyServerToken } from "../../shared/sdk/token.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { UserError } from "../../shared/support/errors.ts";
import { type Admission, admitPod, type PodIdentity } from "./rules/pod-token.ts";

interface Authenticator {
  /** Finds the one server or pod that a token is valid for, if any. Rejects if that cannot be told just now. */
  identify(token: string, remoteAddress: string): Promise<ServerIdentity | PodIdentity | undefined>;
  close(): void;
}

/** The Kubernetes client is large, so it is loaded only by a gateway that uses it. */
async function openPodTokens(context: ServiceContext): Promise<Authenticator> {
  const { KubeClient } = await import("../../shared/kube/client.ts");
  const { PodTokens } = await import("./pod-tokens.ts");
  return new PodTokens(context, new KubeClient(context.settings));
}

/** Accepts signed tokens, the tokens of pods, or both, as the settings say. */
export async function openAuthenticator(context: ServiceContext): Promise<Authenticator> {
  const secret = context.settings["gateway.secret"];
  const acceptsPodTokens = context.settings["gateway.kubernetesTokens"];
  if (!secret && !acceptsPodTokens) {
    throw new UserError("set gateway.secret, which signs the tokens of sidecars, or gateway.kubernetesTokens");
  }
  const podTokens = acceptsPodTokens ? await openPodTokens(context) : undefined;
  return {
    async identify(token, remoteAddress) {
      const server = secret ? verifyServerToken(secret, token) : undefined;
      return server ?? podTokens?.identify(token, remoteAddress);
    },
    close: () => podTokens?.close(),
  };
}

/** Decides on a request to open a WebSocket. Rejects if the log or the authenticator is unavailable. */
export async function admit(
  request: IncomingMessage,
  authenticator: Authenticator,
  reader: Reader,
): Promise<Admission> {
  const url = URL.parse(request.url ?? "", "http://gateway");
  if (url?.pathname !== SIDECAR_PATH) return { status: 404, why: `sidecars connect to ${SIDECAR_PATH}` };
  const token = /^Bearer (\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
  const identity = token && (await authenticator.identify(token, request.socket.remoteAddress ?? ""));
  if (!identity) return { status: 401, why: "the token is missing or not valid" };
  const query = url.searchParams;
  if (query.get("server") !== identity.key) return { status: 403, why: "the token is for another GameServer" };

  // Without catching up, a server that was created a moment ago would seem to be gone.
  await reader.catchUp();
  const { logId, position } = reader.state;
  const isSidecarAhead = query.get("log") === logId && Number(query.get("position")) > position;
  if (isSidecarAhead) return { status: 503, why: "this gateway is behind the sidecar's copy" };
  // After a recovery, this server may be adopted at any moment. If its sidecar were told that it is gone, the sidecar
  // would drop calls that it has already acknowledged.
  if (!reader.state.server(identity.key) && mayBeLost(reader.state, identity.key)) {
    return { status: 503, why: "the recovered log has not adopted this GameServer; try again" };
  }
  return "podUid" in identity ? admitPod(reader.state, identity) : { server: identity };
}
