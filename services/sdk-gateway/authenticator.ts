import type { ServerIdentity } from "../../shared/domain/sdk-call.ts";
import { verifyServerToken } from "../../shared/sdk/token.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { UserError } from "../../shared/support/errors.ts";
import type { PodIdentity } from "./rules/pod-token.ts";

export interface Authenticator {
  /** The one server or pod that a token is good for, if any. Rejects if that cannot be told just now. */
  identify(token: string, from: string): Promise<ServerIdentity | PodIdentity | undefined>;
  close(): void;
}

async function podTokens(context: ServiceContext): Promise<Authenticator> {
  const [{ KubeClient }, { PodTokens }] = await Promise.all([
    import("../../shared/kube/client.ts"),
    import("./pod-tokens.ts"),
  ]);
  return new PodTokens(context, new KubeClient(context.settings));
}

/** Accepts signed tokens, the tokens of pods, or both, as the settings say. */
export async function openAuthenticator(context: ServiceContext): Promise<Authenticator> {
  const { "gateway.secret": secret, "gateway.kubernetesTokens": inCluster } = context.settings;
  if (!secret && !inCluster) {
    throw new UserError("set gateway.secret, which signs the tokens of sidecars, or gateway.kubernetesTokens");
  }
  const pods = inCluster ? await podTokens(context) : undefined;
  return {
    identify: async (token, from) =>
      (secret ? verifyServerToken(secret, token) : undefined) ?? pods?.identify(token, from),
    close: () => pods?.close(),
  };
}
