import { own } from "../support/records.ts";
import type { QueryParameters, QueryResult } from "./contract.ts";
import {
  byName,
  type ConsoleHistory,
  fleetPhaseAt,
  type Life,
  nodeAt,
  pageOf,
  periodOf,
  phaseAt,
  serverAt,
} from "./history.ts";

const PAGE_SIZE = 50;
const MOST_OTHERS = 12;
const MOST_TERMS = 12;

/** Says what matched, or nothing. An empty answer is a match that the server's row shows anyway. */
type Test = (life: Life, atMs: number) => string | undefined;

export interface Term {
  test: Test;
  /** Whether it matches something that is not a server. */
  names(field: "node" | "fleet" | "key", text: string, namespace?: string): boolean;
}

const plain = (matches: boolean): string | undefined => (matches ? "" : undefined);
const told = (what: string, found: string | undefined): string | undefined => found && `${what} ${found}`;

const escaped = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const partOf = (text: string): RegExp => new RegExp(escaped(text), "i");
const allOf = (text: string): RegExp => new RegExp(`^${escaped(text)}$`, "i");

/** KEY=VALUE must be a whole label. Other text may be any part of one. */
function labelTest(text: string): (life: Life) => string | undefined {
  const split = text.indexOf("=");
  const isPair = split > 0;
  const pair = isPair ? allOf(text) : partOf(text);
  const [key, value] = isPair ? [allOf(text.slice(0, split)), allOf(text.slice(split + 1))] : [pair, pair];
  return ({ labels, formerLabels }) => {
    for (const name in labels) {
      const given = labels[name] ?? "";
      if (isPair ? key.test(name) && value.test(given) : key.test(name) || value.test(given)) return `${name}=${given}`;
    }
    return formerLabels?.find((former) => pair.test(former));
  };
}

/** An address, alone or with a port. An IPv6 one may have brackets or not, so both readings of it are tried. */
function addressTest(text: string): (life: Life) => string | undefined {
  const bare = (address: string) => allOf(address.replace(/^\[(.*)\]$/, "$1"));
  const [, host, port] = /^(.+):(\d{1,5})$/.exec(text) ?? [];
  const alone = bare(text);
  const withPort = host && bare(host);
  const had = ({ steps }: Life, pattern: RegExp) => steps.some(([, , address]) => address && pattern.test(address));
  return (life) =>
    had(life, alone) || (withPort && life.ports?.includes(Number(port)) && had(life, withPort)) ? text : undefined;
}

/** NAME or NAMESPACE/NAME. The namespace must be whole. */
function nameTest(text: string, patternOf: (name: string) => RegExp) {
  const [, wanted, rest = text] = /^([^/]+)\/(.*)$/s.exec(text) ?? [];
  const inNamespace = wanted?.toLowerCase();
  const pattern = patternOf(rest);
  return (name: string | undefined, namespace?: string): boolean =>
    name !== undefined && (inNamespace ?? namespace) === namespace && pattern.test(name);
}

function termOf(word: string): Term {
  const [, prefix, text = word] = /^(server|node|fleet|namespace|state|label|key):(.+)$/is.exec(word) ?? [];
  const field = prefix?.toLowerCase();
  const part = partOf(text);
  const whole = partOf(word);
  const exactly = allOf(text);
  const named = nameTest(text, field && field !== "server" ? allOf : partOf);
  const labelOf = labelTest(text);
  const addressOf = addressTest(text);
  const keyWith = (life: Life, pattern: RegExp) =>
    told(
      "allocation key",
      life.keys?.find((key) => pattern.test(key)),
    );
  const tests = {
    server: (life) => plain(named(life.name, life.namespace)),
    node: (life) => plain(named(life.node)),
    fleet: (life) => plain(named(life.fleet, life.namespace)),
    namespace: (life) => plain(named(life.namespace)),
    state: (life, atMs) => plain(exactly.test(phaseAt(life, atMs))),
    label: (life) => told("label", labelOf(life)),
    key: (life) => keyWith(life, part),
  } satisfies Record<string, Test>;
  const anywhere: Test = (life) =>
    tests.server(life) ??
    tests.node(life) ??
    tests.fleet(life) ??
    tests.key(life) ??
    tests.label(life) ??
    told("address", addressOf(life));
  const inField = field === undefined ? undefined : own<Test>(tests, field);
  return {
    // A caller's key may itself begin like a field.
    test: inField ? (life, atMs) => inField(life, atMs) ?? keyWith(life, whole) : anywhere,
    names(kind, name, namespace) {
      if (field === "namespace") return kind === "fleet" && named(namespace);
      return (field ?? kind) === kind && (kind === "key" ? part.test(name) : named(name, namespace));
    },
  };
}

/** Words, or phrases in double quotes. `gs/NAME` and the like are taken as the command line takes them. */
export function termsOf(query = ""): Term[] {
  return (query.match(/(?:\w+:)?"[^"]*"(?!\S)|\S+/g) ?? [])
    .map((word) => word.replace(/^(\w+:)?"([^"]*)"$/, "$1$2").replace(/^(gs|gameservers?)\/(?=.)/i, "server:"))
    .map((word) => word.replace(/^(node|fleet)\/(?=.)/i, "$1:"))
    .filter((word) => word !== "")
    .slice(0, MOST_TERMS)
    .map(termOf);
}

export const matchesAll = (terms: readonly Term[], life: Life, atMs: number): boolean =>
  terms.every(({ test }) => test(life, atMs) !== undefined);

/** Looks through all the history at hand, whatever the period. The newest servers come first. */
export function search(chronicle: ConsoleHistory, question: QueryParameters<"search">): QueryResult<"search"> {
  const period = periodOf(chronicle, question);
  const { atMs } = period;
  const terms = termsOf(question.q);
  const names = (kind: "node" | "fleet" | "key", texts: () => string[], namespace?: string) =>
    terms.length > 0 && terms.every((term) => texts().some((text) => term.names(kind, text, namespace)));
  const lives = chronicle.lives.filter((life) => matchesAll(terms, life, atMs)).reverse();
  return {
    period,
    nodes: chronicle.nodes
      .filter(({ name, steps }) =>
        names("node", () => [name, ...steps.flatMap(([, , addresses]) => addresses.map(({ address }) => address))]),
      )
      .sort(byName)
      .slice(0, MOST_OTHERS)
      .map((node) => nodeAt(node, atMs)),
    fleets: chronicle.fleets
      .filter(({ name, namespace }) => names("fleet", () => [name], namespace))
      .sort(byName)
      .slice(0, MOST_OTHERS)
      .map((fleet) => ({ name: fleet.name, namespace: fleet.namespace, phase: fleetPhaseAt(fleet, atMs) })),
    forwarded: chronicle.forwarded
      .filter(([, key]) => names("key", () => [key]))
      .slice(-MOST_OTHERS)
      .map(([timeMs, key, cluster]) => ({ timeMs, key, cluster })),
    servers: pageOf(lives, question.page, PAGE_SIZE, (life) => ({
      ...serverAt(life, atMs),
      matched: terms.flatMap(({ test }) => test(life, atMs) || []),
    })),
  };
}
