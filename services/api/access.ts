// Who may call what: the bearer tokens, and the ban on changes in a shadow.
import { createHash, timingSafeEqual } from "node:crypto";
import type { FastifyReply, FastifyRequest } from "fastify";
import { isShadow } from "../../shared/domain/takeover.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import type { Settings } from "../../shared/settings/settings.ts";
import { UserError } from "../../shared/support/errors.ts";
import { quote } from "../../shared/support/quote.ts";
import { Refusal } from "./errors.ts";
import { type Matchmaker, type MatchmakerTokens, readMatchmakerTokens } from "./matchmaker-tokens.ts";

export interface Tokens {
  full: string;
  /** Empty if there is no read-only token. */
  read: string;
  matchmakers?: MatchmakerTokens[];
}

/** A matchmaker counts as `read`, so whatever is withheld from the read-only token is withheld from it too. */
export type TokenKind = "full" | "read";

declare module "fastify" {
  interface FastifyRequest {
    /** Which token the request came with. `requireToken` sets it on every route that needs one. */
    tokenKind: TokenKind;
    /** Set if the token is a matchmaker's. */
    matchmaker: Matchmaker | undefined;
  }
}

/** Each limited resource exists once per token, so that holders of the read-only token cannot starve an operator. */
export interface PerToken<Value> extends Record<TokenKind, Value> {
  /** The caller's own share. A route that is open to matchmakers must use this, since each has its own. */
  of(request: FastifyRequest): Value;
  all(): Value[];
}

export function perToken<Value>(create: (matchmaker?: Matchmaker) => Value): PerToken<Value> {
  const byKind = { full: create(), read: create() };
  const byMatchmaker = new Map<Matchmaker, Value>();
  return {
    ...byKind,
    of({ tokenKind, matchmaker }) {
      if (!matchmaker) return byKind[tokenKind];
      const share = byMatchmaker.get(matchmaker) ?? create(matchmaker);
      byMatchmaker.set(matchmaker, share);
      return share;
    },
    all: () => [byKind.full, byKind.read, ...byMatchmaker.values()],
  };
}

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
  const matchmakers = readMatchmakerTokens(settings);
  const taken = new Set([full, read]);
  for (const { matchmaker, tokens } of matchmakers) {
    if (tokens.some((token) => taken.has(token))) {
      throw new UserError(`the token of matchmaker ${quote(matchmaker.name)} must differ from the api's other tokens`);
    }
    for (const token of tokens) taken.add(token);
  }
  return { full, read, matchmakers };
}

/** Tokens are compared by their digests, which all have one length and so do not reveal the token's. */
const digest = (text: string): Buffer => createHash("sha256").update(text).digest();

type RequestHook = (request: FastifyRequest, reply: FastifyReply) => Promise<void>;

interface Caller {
  kind: TokenKind;
  matchmaker?: Matchmaker;
}

/** Returns the function that finds a token's holder. It compares with every token, so its time says nothing. */
function callerLookup({ full, read, matchmakers = [] }: Tokens): (token: string) => Caller | undefined {
  const known: { digest: Buffer; caller: Caller }[] = [{ digest: digest(full), caller: { kind: "full" } }];
  if (read) known.push({ digest: digest(read), caller: { kind: "read" } });
  for (const { matchmaker, tokens } of matchmakers) {
    for (const token of tokens) known.push({ digest: digest(token), caller: { kind: "read", matchmaker } });
  }
  return (token) => {
    const presented = digest(token);
    return known.filter((entry) => timingSafeEqual(entry.digest, presented))[0]?.caller;
  };
}

/** Says why the caller may not use the route, if that is so. A route that declares nothing needs the full token. */
function whyForbidden({ kind, matchmaker }: Caller, request: FastifyRequest): string | undefined {
  const { operation } = request.routeOptions.config;
  if (matchmaker) {
    const right = operation?.matchmakerRight;
    if (right === "allocate" || (right && matchmaker[right])) return undefined;
    const lack = right ? `lacks the right ${right}` : "has a token for allocating, which does not open this route";
    return `matchmaker ${quote(matchmaker.name)} ${lack}`;
  }
  if (kind === "full" || request.is404 || operation?.access === "read") return undefined;
  return "the token is read-only, and this needs the api's full token";
}

/** Refuses a caller whose token does not give the route's access. */
export function requireToken(tokens: Tokens): RequestHook {
  const findCaller = callerLookup(tokens);
  return async (request, reply) => {
    if (request.routeOptions.config.operation?.access === "public") return;

    const token = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? "";
    const caller = findCaller(token);
    if (!caller) {
      reply.headers({ "www-authenticate": "Bearer", connection: "close" });
      throw new Refusal("Unauthorized", token ? "the api refused the token" : "the api needs its bearer token");
    }
    const refusal = whyForbidden(caller, request);
    if (refusal) {
      reply.headers({ "www-authenticate": 'Bearer error="insufficient_scope"', connection: "close" });
      throw new Refusal("Forbidden", refusal);
    }
    request.tokenKind = caller.kind;
    request.matchmaker = caller.matchmaker;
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
