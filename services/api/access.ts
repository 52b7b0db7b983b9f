// Who may call what: the two bearer tokens, and the ban on changes in a shadow.
import { createHash, timingSafeEqual } from "node:crypto";
import type { FastifyReply, FastifyRequest } from "fastify";
import { isShadow } from "../../shared/domain/takeover.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import type { Settings } from "../../shared/settings/settings.ts";
import { UserError } from "../../shared/support/errors.ts";
import { Refusal } from "./errors.ts";

export interface Tokens {
  full: string;
  /** Empty if there is no read-only token. */
  read: string;
}

export type TokenKind = keyof Tokens;

declare module "fastify" {
  interface FastifyRequest {
    /** Which token the request came with. `requireToken` sets it on every route that needs one. */
    tokenKind: TokenKind;
  }
}

/** Each limited resource exists once per token, so that holders of the read-only token cannot starve an operator. */
export type PerToken<Value> = Record<TokenKind, Value>;

export const perToken = <Value>(create: () => Value): PerToken<Value> => ({ full: create(), read: create() });

function readToken(settings: Settings, key: "api.token" | "api.readToken"): string {
  const token = settings[key].trim();
  if (!/^[\x20-\x7e]*$/.test(token)) throw new UserError(`${key} must be printable ASCII`);
  return token;
}

export function readTokens(settings: Settings): Tokens {
  const full = readToken(settings, "api.token");
  const read = readToken(settings, "api.readToken");
  if (!full) throw new UserError("set api.token: a manifest can run a program, so the api needs a credential");
  if (read === full) throw new UserError("api.readToken must differ from api.token, or it would allow changes");
  return { full, read };
}

/** Tokens are compared by their digests, which all have one length and so do not reveal the token's. */
const digest = (text: string): Buffer => createHash("sha256").update(text).digest();

type RequestHook = (request: FastifyRequest, reply: FastifyReply) => Promise<void>;

/** Refuses a caller whose token does not give the route's access. A route that declares none needs the full token. */
export function requireToken(tokens: Tokens): RequestHook {
  const fullDigest = digest(tokens.full);
  const readDigest = digest(tokens.read);
  return async (request, reply) => {
    const access = request.is404 ? "read" : request.routeOptions.config.operation?.access;
    if (access === "public") return;

    const token = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? "";
    const tokenDigest = digest(token);
    request.tokenKind = timingSafeEqual(tokenDigest, fullDigest) ? "full" : "read";
    if (request.tokenKind === "full") return;
    const isReadToken = token !== "" && timingSafeEqual(tokenDigest, readDigest);
    if (isReadToken && access === "read") return;

    reply.header("www-authenticate", isReadToken ? 'Bearer error="insufficient_scope"' : "Bearer");
    reply.header("connection", "close");
    if (isReadToken) throw new Refusal("Forbidden", "the token is read-only, and this needs the api's full token");
    throw new Refusal("Unauthorized", token ? "the api refused the token" : "the api needs its bearer token");
  };
}

/** In a shadow, a change would reach no game server, and would falsify the record of what Agones did. */
export function refuseChangesInShadow({ settings, reader }: ServiceContext): RequestHook {
  return async (request) => {
    const { operation } = request.routeOptions.config;
    if (operation?.access !== "write") return;
    // A shadow's log is upgraded like any other.
    if (operation.id === "raiseFormat") return;
    if (settings["api.shadow"] || isShadow(reader.state)) {
      throw new Refusal("Forbidden", "this Matchyard is a shadow, which only records; make changes through Agones");
    }
  };
}
