import type { ServerIdentity } from "../../shared/domain/sdk-call.ts";
import { verifyServerToken } from "../../shared/sdk/token.ts";

export interface Authenticator {
  /** The one server that a token is good for, if any. Rejects if that cannot be told just now. */
  identify(token: string): Promise<ServerIdentity | undefined>;
}

export const signedTokens = (secret: string): Authenticator => ({
  identify: async (token) => verifyServerToken(secret, token),
});
