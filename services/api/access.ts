import { createHash, timingSafeEqual } from "node:crypto";
import type { FastifyReply, FastifyRequest } from "fastify";
import type { Settings } from "../../shared/settings/settings.ts";
import { UserError } from "../../shared/support/errors.ts";
import { Refusal } from "./errors.ts";

export interface Tokens {
  full: string;
  /** Empty if there is none. */
  read: string;
}

export type TokenKind = keyof Tokens;

declare module "fastify" {
  interface FastifyRequest {
    /** Which token came with it. `guard` sets it on every route that needs one. */
    tokenKind: TokenKind;
  }
}

/** Whatever is scarce exists once for each token, so that holders of the read-only one take nothing from an operator. */
export type PerToken<Value> = Record<TokenKind, Value>;

export const perToken = <Value>(make: () => Value): PerToken<Value> => ({ full: make(), read: make() });

export function tokensIn(settings: Settings): Tokens {
  const tokenAt = (key: "api.token" | "api.readToken"): string => {
    const token = settings[key].trim();
    if (!/^[\x20-\x7e]*$/.test(token)) throw new UserError(`${key} must be printable ASCII`);
    return token;
  };
  const full = tokenAt("api.token");
  const read = tokenAt("api.readToken");
  if (!full) throw new UserError("set api.token: a manifest can run a program, so the api needs a credential");
  if (read === full) throw new UserError("api.readToken must differ from api.token, or it would allow changes");
  return { full, read };
}

/** Digests are compared because their length gives nothing away. */
const digest = (text: string): Buffer => createHash("sha256").update(text).digest();

/** A hook that refuses whoever lacks the route's access. A route that declares none needs the full token. */
export function guard(tokens: Tokens): (request: FastifyRequest, reply: FastifyReply) => Promise<void> {
  const full = digest(tokens.full);
  const read = digest(tokens.read);
  return async (request, reply) => {
    const access = request.is404 ? "read" : request.routeOptions.config.operation?.access;
    if (access === "public") return;
    const given = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? "";
    request.tokenKind = timingSafeEqual(digest(given), full) ? "full" : "read";
    if (request.tokenKind === "full") return;
    const mayRead = given !== "" && timingSafeEqual(digest(given), read);
    if (mayRead && access === "read") return;
    reply.header("www-authenticate", mayRead ? 'Bearer error="insufficient_scope"' : "Bearer");
    reply.header("connection", "close");
    if (mayRead) throw new Refusal("Forbidden", "the token is read-only, and this needs the api's full token");
    throw new Refusal("Unauthorized", given ? "the api refused the token" : "the api needs its bearer token");
  };
}
