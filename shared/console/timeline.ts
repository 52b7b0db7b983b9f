import type { Lane, Mark, Period, QueryParameters, QueryResult } from "./contract.ts";
import {
  byName,
  CLUSTER_LANE,
  type ConsoleHistory,
  idOf,
  type Life,
  type NodeHistory,
  pageOf,
  periodOf,
  phaseAt,
  type Step,
  stepAt,
  stepsIn,
  suspicionAt,
  within,
} from "./history.ts";
import { matchesAll, termsOf } from "./search.ts";

const NODES_PER_PAGE = 10;
const SERVERS_PER_NODE = 8;
const SERVERS_OF_ONE_NODE = 60;
/** A busy lane is drawn at this resolution. A shorter period shows the rest. */
const COLUMNS = 150;
/** No node can have this name. */
const NO_NODE = "(no node)";

const GRAVITY: Record<Mark["kind"], number> = {
  read: 0,
  note: 0,
  address: 1,
  failure: 1,
  deadline: 2,
  cleared: 2,
  suspected: 3,
  verdict: 4,
};
const MATCH_ENDED = 4;
/** What is still undecided at the end of the period comes before all that is over. */
const OPEN = { server: 9, match: 10 };

/** Of the items that fall in one column, the weightiest. */
function thinned<Item>(items: Item[], period: Period, timeOf: (item: Item) => number, weigh: (item: Item) => number) {
  if (items.length <= COLUMNS) return items;
  const kept = new Map<number, Item>();
  for (const item of items) {
    const column = Math.floor(((timeOf(item) - period.fromMs) / (period.toMs - period.fromMs)) * COLUMNS);
    const rival = kept.get(column);
    if (rival === undefined || weigh(item) > weigh(rival)) kept.set(column, item);
  }
  return [...kept.values()];
}

const thinnedSpans = <Span extends { fromMs: number; toMs: number }>(spans: Span[], period: Period): Span[] =>
  thinned(
    spans,
    period,
    ({ fromMs }) => fromMs,
    ({ fromMs, toMs }) => toMs - fromMs,
  );

function barsOf<S extends Step<unknown[]>>(
  steps: S[],
  period: Period,
  look: (step: S) => { tone: string; text: string } | undefined,
): Lane["bars"] {
  const bars = stepsIn(steps, period).flatMap((step, index, all) => {
    const shown = look(step);
    const fromMs = Math.max(step[0], period.fromMs);
    const toMs = all[index + 1]?.[0] ?? period.toMs;
    return shown ? [{ ...shown, fromMs, toMs }] : [];
  });
  return thinnedSpans(bars, period);
}

const marksOf = (marks: Mark[] | undefined, period: Period): Lane["marks"] =>
  thinned(
    (marks ?? []).filter(({ timeMs }) => within(period, timeMs)),
    period,
    ({ timeMs }) => timeMs,
    ({ kind }) => GRAVITY[kind],
  ).map(({ id, timeMs, kind, text }) => ({ id, timeMs, kind, text }));

const gracesIn = ({ graces = [] }: Life, period: Period) =>
  graces.filter(({ fromMs, toMs = Infinity }) => fromMs <= period.toMs && toMs >= period.fromMs);

function serverLane(life: Life, period: Period): Lane {
  const graces = gracesIn(life, period).map(({ fromMs, toMs = period.toMs, deadlines }) => ({
    fromMs,
    toMs,
    deadlineMs: stepAt(deadlines, toMs)?.[1] ?? toMs,
  }));
  return {
    id: idOf(life),
    name: life.name,
    status: phaseAt(life, period.atMs),
    deadlineMs: suspicionAt(life, period.atMs)?.deadlineMs,
    bars: barsOf(life.steps, period, ([, phase]) => (phase === "Deleted" ? undefined : { tone: phase, text: phase })),
    graces: thinnedSpans(graces, period),
    marks: marksOf(life.marks, period),
  };
}

function nodeLane({ name, steps, marks }: NodeHistory, period: Period): Lane {
  const [, condition, , advertised] = stepAt(steps, period.atMs) ?? [];
  return {
    id: `node/${name}`,
    name,
    status: condition ? advertised || "no address" : "",
    bars: barsOf(steps, period, ([, condition, , address]) => {
      if (condition === null) return undefined;
      const text = [address || "no address", ...(condition === "Ready" ? [] : [condition])].join(", ");
      return { tone: condition.startsWith("Ready") && address ? "node" : "unwell", text };
    }),
    graces: [],
    marks: marksOf(marks, period),
  };
}

function gravityOf(marks: Mark[] | undefined, period: Period): number {
  let gravity = 0;
  for (const { timeMs, kind, ended } of marks ?? []) {
    if (within(period, timeMs)) gravity = Math.max(gravity, GRAVITY[kind] + (ended === "match" ? MATCH_ENDED : 0));
  }
  return gravity;
}

function gravityOfLife(life: Life, period: Period): number {
  if (suspicionAt(life, period.toMs)) return phaseAt(life, period.toMs) === "Allocated" ? OPEN.match : OPEN.server;
  const suspected = life.graces && gracesIn(life, period).length > 0;
  return Math.max(gravityOf(life.marks, period), suspected ? GRAVITY.suspected : 0);
}

function existsIn({ steps }: Life, { fromMs, toMs }: Period): boolean {
  const last = steps.at(-1);
  return (steps[0]?.[0] ?? Infinity) <= toMs && !(last?.[1] === "Deleted" && last[0] < fromMs);
}

interface Group {
  node: NodeHistory;
  gravity: number;
  lives: { life: Life; gravity: number }[];
}

/** The gravest nodes come first, and on each its gravest servers. The order does not follow the moment shown. */
export function timeline(chronicle: ConsoleHistory, question: QueryParameters<"timeline">): QueryResult<"timeline"> {
  const period = periodOf(chronicle, question);
  const terms = termsOf(question.q);
  const groups = new Map<string, Group>(
    chronicle.nodes.map((node) => [node.name, { node, gravity: gravityOf(node.marks, period), lives: [] }]),
  );
  for (const life of chronicle.lives) {
    const name = life.node ?? NO_NODE;
    if ((question.node ?? name) !== name || !existsIn(life, period) || !matchesAll(terms, life, period.atMs)) continue;
    const group = groups.get(name) ?? { node: { name, steps: [], marks: [] }, gravity: 0, lives: [] };
    groups.set(name, group);
    const gravity = gravityOfLife(life, period);
    group.lives.push({ life, gravity });
    group.gravity = Math.max(group.gravity, gravity);
  }
  const isShown = ({ node, lives }: Group) =>
    lives.length > 0 ||
    ((question.node ?? node.name) === node.name &&
      terms.every((term) => term.names("node", node.name)) &&
      stepsIn(node.steps, period).some(([, condition]) => condition !== null));
  const shown = [...groups.values()].filter(isShown).sort((a, b) => b.gravity - a.gravity || byName(a.node, b.node));
  const [groupPage, serverPage, size] =
    question.node === undefined ? [question.page, 0, SERVERS_PER_NODE] : [0, question.page, SERVERS_OF_ONE_NODE];
  const brakes = barsOf(chronicle.brakes, period, ([, on]) => (on ? { tone: "unwell", text: "Brake on" } : undefined));
  return {
    period,
    cluster: {
      id: CLUSTER_LANE,
      name: "Policy and brake",
      status: stepAt(chronicle.brakes, period.atMs)?.[1] ? "Brake on" : "",
      bars: brakes,
      graces: [],
      marks: marksOf(chronicle.marks, period),
    },
    groups: pageOf(shown, groupPage, NODES_PER_PAGE, ({ node, lives }) => ({
      node: nodeLane(node, period),
      servers: pageOf(
        lives.sort((a, b) => b.gravity - a.gravity),
        serverPage,
        size,
        ({ life }) => serverLane(life, period),
      ),
    })),
  };
}
