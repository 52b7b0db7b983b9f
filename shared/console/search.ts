// The console's search language, and the query behind the search view. The timeline's filter uses the same terms.
import { getOwn } from "../support/records.ts";
import type { QueryParameters, QueryResult } from "./contract.ts";
import {
  byName,
  type ConsoleHistory,
  fleetPhaseAt,
  nodeAt,
  pageOf,
  periodOf,
  phaseAt,
  type ServerHistory,
  serverAt,
} from "./history.ts";

const PAGE_SIZE = 50;
/** Of nodes, of fleets, and of allocation keys that went to another cluster. */
const MAX_OTHER_RESULTS = 12;
const MAX_TERMS = 12;

/**
 * Returns undefined if the server does not match. Otherwise it says what matched, for the "Found by" column, or gives
 * an empty string if the server's row shows that anyway.
 */
type ServerMatcher = (server: ServerHistory, atMs: number) => string | undefined;

type OtherKind = "node" | "fleet" | "key";

export interface SearchTerm {
  matchServer: ServerMatcher;
  /** Whether it matches something that is not a server. */
  matchesOther(kind: OtherKind, name: string, namespace?: string): boolean;
}

const withoutNote = (matches: boolean): string | undefined => (matches ? "" : undefined);
const withNote = (what: string, found: string | undefined): string | undefined => found && `${what} ${found}`;

const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const containing = (text: string): RegExp => new RegExp(escapeRegExp(text), "i");
const equalTo = (text: string): RegExp => new RegExp(`^${escapeRegExp(text)}$`, "i");

/** KEY=VALUE must be a whole label. Other text may be any part of one. */
function labelFinder(text: string): (server: ServerHistory) => string | undefined {
  const split = text.indexOf("=");
  const isPair = split > 0;
  const pattern = isPair ? equalTo(text) : containing(text);
  const keyPattern = isPair ? equalTo(text.slice(0, split)) : pattern;
  const valuePattern = isPair ? equalTo(text.slice(split + 1)) : pattern;
  return ({ labels, formerLabels }) => {
    for (const key in labels) {
      const value = labels[key] ?? "";
      const matches = isPair
        ? keyPattern.test(key) && valuePattern.test(value)
        : keyPattern.test(key) || valuePattern.test(value);
      if (matches) return `${key}=${value}`;
    }
    return formerLabels?.find((label) => pattern.test(label));
  };
}

const hadAddress = ({ steps }: ServerHistory, pattern: RegExp): boolean =>
  steps.some(([, , address]) => address && pattern.test(address));

/** An address, alone or with a port. An IPv6 one may have brackets or not, so both readings of it are tried. */
function addressFinder(text: string): (server: ServerHistory) => string | undefined {
  const patternOf = (address: string) => equalTo(address.replace(/^\[(.*)\]$/, "$1"));
  const [, host, port] = /^(.+):(\d{1,5})$/.exec(text) ?? [];
  const wholePattern = patternOf(text);
  const hostPattern = host && patternOf(host);
  return (server) => {
    if (hadAddress(server, wholePattern)) return text;
    if (hostPattern && server.ports?.includes(Number(port)) && hadAddress(server, hostPattern)) return text;
    return undefined;
  };
}

/** NAME or NAMESPACE/NAME. The namespace must be whole. */
function nameMatcher(text: string, patternOf: (name: string) => RegExp) {
  const [, namespacePart, namePart = text] = /^([^/]+)\/(.*)$/s.exec(text) ?? [];
  const wantedNamespace = namespacePart?.toLowerCase();
  const pattern = patternOf(namePart);
  return (name: string | undefined, namespace?: string): boolean =>
    name !== undefined && (wantedNamespace === undefined || wantedNamespace === namespace) && pattern.test(name);
}

function matchKey({ keys }: ServerHistory, pattern: RegExp): string | undefined {
  const found = keys?.find((key) => pattern.test(key));
  return withNote("allocation key", found);
}

/** A term is `FIELD:TEXT`, or text alone, which is looked for in every field. */
function parseTerm(word: string): SearchTerm {
  const [, prefix, text = word] = /^(server|node|fleet|namespace|state|label|key):(.+)$/is.exec(word) ?? [];
  const field = prefix?.toLowerCase();
  const containingText = containing(text);
  const containingWord = containing(word);
  const equalToText = equalTo(text);
  const matchesName = nameMatcher(text, field && field !== "server" ? equalTo : containing);
  const findLabel = labelFinder(text);
  const findAddress = addressFinder(text);
  const matchers = {
    server: (server) => withoutNote(matchesName(server.name, server.namespace)),
    node: (server) => withoutNote(matchesName(server.node)),
    fleet: (server) => withoutNote(matchesName(server.fleet, server.namespace)),
    namespace: (server) => withoutNote(matchesName(server.namespace)),
    state: (server, atMs) => withoutNote(equalToText.test(phaseAt(server, atMs))),
    label: (server) => withNote("label", findLabel(server)),
    key: (server) => matchKey(server, containingText),
  } satisfies Record<string, ServerMatcher>;
  const matchAnyField: ServerMatcher = (server) =>
    matchers.server(server) ??
    matchers.node(server) ??
    matchers.fleet(server) ??
    matchers.key(server) ??
    matchers.label(server) ??
    withNote("address", findAddress(server));
  const matchField = field === undefined ? undefined : getOwn<ServerMatcher>(matchers, field);
  return {
    // An allocation key may itself begin like a field, so the whole word is tried as a key too.
    matchServer: matchField
      ? (server, atMs) => matchField(server, atMs) ?? matchKey(server, containingWord)
      : matchAnyField,
    matchesOther(kind, name, namespace) {
      if (field === "namespace") return kind === "fleet" && matchesName(namespace);
      if (field !== undefined && field !== kind) return false;
      return kind === "key" ? containingText.test(name) : matchesName(name, namespace);
    },
  };
}

/** Terms are words, or phrases in double quotes. `gs/NAME` and the like mean what they do on the command line. */
export function parseSearch(query = ""): SearchTerm[] {
  return (query.match(/(?:\w+:)?"[^"]*"(?!\S)|\S+/g) ?? [])
    .map((word) => word.replace(/^(\w+:)?"([^"]*)"$/, "$1$2"))
    .map((word) => word.replace(/^(gs|gameservers?)\/(?=.)/i, "server:").replace(/^(node|fleet)\/(?=.)/i, "$1:"))
    .filter((word) => word !== "")
    .slice(0, MAX_TERMS)
    .map(parseTerm);
}

export const matchesAll = (terms: readonly SearchTerm[], server: ServerHistory, atMs: number): boolean =>
  terms.every(({ matchServer }) => matchServer(server, atMs) !== undefined);

/** Looks through all the history that has been read, whatever the period. The newest servers come first. */
export function search(history: ConsoleHistory, question: QueryParameters<"search">): QueryResult<"search"> {
  const period = periodOf(history, question);
  const { atMs } = period;
  const terms = parseSearch(question.q);
  const matchesOther = (kind: OtherKind, names: () => string[], namespace?: string) =>
    terms.length > 0 && terms.every((term) => names().some((name) => term.matchesOther(kind, name, namespace)));
  const servers = history.servers.filter((server) => matchesAll(terms, server, atMs)).reverse();
  return {
    period,
    nodes: history.nodes
      .filter(({ name, steps }) =>
        matchesOther("node", () => [
          name,
          ...steps.flatMap(([, , addresses]) => addresses.map(({ address }) => address)),
        ]),
      )
      .sort(byName)
      .slice(0, MAX_OTHER_RESULTS)
      .map((node) => nodeAt(node, atMs)),
    fleets: history.fleets
      .filter(({ name, namespace }) => matchesOther("fleet", () => [name], namespace))
      .sort(byName)
      .slice(0, MAX_OTHER_RESULTS)
      .map((fleet) => ({ name: fleet.name, namespace: fleet.namespace, phase: fleetPhaseAt(fleet, atMs) })),
    forwarded: history.forwarded
      .filter(([, key]) => matchesOther("key", () => [key]))
      .slice(-MAX_OTHER_RESULTS)
      .map(([timeMs, key, cluster]) => ({ timeMs, key, cluster })),
    servers: pageOf(servers, question.page, PAGE_SIZE, (server) => ({
      ...serverAt(server, atMs),
      matched: terms.flatMap(({ matchServer }) => matchServer(server, atMs) || []),
    })),
  };
}
