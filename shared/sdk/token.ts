// The tokens by which the sdk-gateway knows a sidecar outside Kubernetes.
import { createHmac, timingSafeEqual } from "node:crypto";
import type { ServerIdentity } from "../domain/sdk-call.ts";

const signature = (secret: string, claim: string): string =>
  createHmac("sha256", secret).update(`matchyard-sidecar:${claim}`).digest("base64url");

/** A sidecar's bearer token, good for that one server only. */
export function signServerToken(secret: string, { key, uid }: ServerIdentity): string {
  const claim = Buffer.from(JSON.stringify({ key, uid })).toString("base64url");
  return `${claim}.${signature(secret, claim)}`;
}

export function verifyServerToken(secret: string, token: string): ServerIdentity | undefined {
  const [claim = ""] = token.split(".", 1);
  const given = Buffer.from(token);
  const expected = Buffer.from(`${claim}.${signature(secret, claim)}`);
  if (given.length !== expected.length || !timingSafeEqual(given, expected)) return undefined;
  return JSON.parse(Buffer.from(claim, "base64url").toString());
}
