import { own } from "../support/records.ts";
import { byName, type Chronicle, type Life, nodeAt, pageOf, periodOf, phaseAt, serverAt } from "./chronicle.ts";
import type { Answer, Question } from "./contract.ts";

const PAGE_SIZE = 50;
const MOST_OTHERS = 12;
const MOST_TERMS = 12;

/** Says what matched, or nothing. An empty answer is a match that the server's row shows anyway. */
type Test = (life: Life, atMs: number) => string | undefined;

export interface Term {
  test: Test;
  /** Whether it matches something that is not a server. */
  names(field: "node" | "fleet" | "key", text: string): boolean;
}

const plain = (matches: boolean): string | undefined => (matches ? "" : undefined);
const told = (what: string, found: string | undefined): string | undefined => found && `${what} ${found}`;

function labelWith(life: Life, text: string, part: RegExp): string | undefined {
  const split = text.indexOf("=");
  if (split > 0) {
    const isSet = own(life.labels, text.slice(0, split)) === text.slice(split + 1);
    return isSet || life.formerLabels?.includes(text) ? text : undefined;
  }
  for (const key in life.labels) {
    if (part.test(key) || part.test(life.labels[key] ?? "")) return `${key}=${life.labels[key]}`;
  }
  return life.formerLabels?.find((pair) => part.test(pair));
}

const partOf = (text: string): RegExp => new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");

function termOf(word: string): Term {
  const [, field, text = word] = /^(server|node|fleet|namespace|state|label|key):(.+)$/s.exec(word) ?? [];
  const [part, whole] = [partOf(text), partOf(word)];
  const lower = text.toLowerCase();
  const named = (name: string | undefined) => plain(name !== undefined && (field ? name === lower : part.test(name)));
  const keyWith = (life: Life, pattern: RegExp) =>
    told(
      "allocation key",
      life.keys?.find((key) => pattern.test(key)),
    );
  const tests = {
    server: (life) => plain(part.test(life.name)),
    node: (life) => named(life.node),
    fleet: (life) => named(life.fleet),
    namespace: (life) => named(life.namespace),
    state: (life, atMs) => plain(phaseAt(life, atMs).toLowerCase() === lower),
    label: (life) => told("label", labelWith(life, text, part)),
    key: (life) => keyWith(life, part),
  } satisfies Record<string, Test>;
  const anywhere: Test = (life) =>
    tests.server(life) ??
    tests.node(life) ??
    tests.fleet(life) ??
    tests.key(life) ??
    tests.label(life) ??
    told("address", life.steps.find(([, , address]) => address === text)?.[2]);
  const inField = field === undefined ? undefined : own<Test>(tests, field);
  return {
    // A caller's key may itself begin like a field.
    test: inField ? (life, atMs) => inField(life, atMs) ?? keyWith(life, whole) : anywhere,
    names: (kind, name) => (field ?? kind) === kind && (kind === "key" ? part.test(name) : named(name) !== undefined),
  };
}

/** Words, or phrases in double quotes. `gs/NAME` and the like are taken as the command line takes them. */
export function termsOf(query = ""): Term[] {
  return (query.match(/(?:\w+:)?"[^"]*"(?!\S)|\S+/g) ?? [])
    .map((word) => word.replace(/^(\w+:)?"([^"]*)"$/, "$1$2").replace(/^gs\/(?=.)/, "server:"))
    .map((word) => word.replace(/^(node|fleet)\/(?=.)/, "$1:"))
    .filter((word) => word !== "")
    .slice(0, MOST_TERMS)
    .map(termOf);
}

export const matchesAll = (terms: readonly Term[], life: Life, atMs: number): boolean =>
  terms.every(({ test }) => test(life, atMs) !== undefined);

/** Looks through all the history at hand, whatever the period. The newest servers come first. */
export function search(chronicle: Chronicle, question: Question<"search">): Answer<"search"> {
  const period = periodOf(chronicle, question);
  const { atMs } = period;
  const terms = termsOf(question.q);
  const names = (kind: "node" | "fleet" | "key", texts: () => string[]) =>
    terms.length > 0 && terms.every((term) => texts().some((text) => term.names(kind, text)));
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
      .filter(({ name }) => names("fleet", () => [name]))
      .sort(byName)
      .slice(0, MOST_OTHERS)
      .map(({ name, namespace }) => ({ name, namespace })),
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
