// The query behind the timeline: a lane for the cluster, for each fleet with a rollout, for each node, and for the
// servers on each node.
import type { Lane, Period, QueryParameters, QueryResult, TimelineMark } from "./contract.ts";
import {
  byName,
  CLUSTER_LANE,
  type ConsoleHistory,
  type FleetHistory,
  fleetLaneIdOf,
  isWithin,
  laneIdOf,
  type NodeHistory,
  pageOf,
  periodOf,
  phaseAt,
  type ServerHistory,
  type Step,
  stepAt,
  stepsIn,
  suspicionAt,
} from "./history.ts";
import { failedRolloutsIn, isSameStage, revisionOf, rolloutAt, titleOfReason, toneOfRollout } from "./rollouts.ts";
import { matchesAll, parseSearch } from "./search.ts";

const MAX_FLEETS = 5;
const NODES_PER_PAGE = 10;
const SERVERS_PER_NODE = 8;
const SERVERS_OF_ONE_NODE = 60;
/** A busy lane is drawn at this resolution. A shorter period shows the rest. */
const COLUMNS = 150;
/** No node can have this name. */
const NO_NODE = "(no node)";

/** Decides the order of the lanes, and which mark is drawn where several fall in one column. */
const SEVERITY: Record<TimelineMark["kind"], number> = {
  read: 0,
  note: 0,
  address: 1,
  failure: 1,
  stopped: 1,
  rollout: 1,
  promoted: 2,
  deadline: 2,
  cleared: 2,
  suspected: 3,
  verdict: 4,
};
const MATCH_ENDED_BONUS = 4;
/** A suspicion that is still open at the end of the period ranks above everything that is over. */
const OPEN_SEVERITY = { server: 9, match: 10 };

/** Of the items that fall in one column, keeps the one with the greatest weight. */
function downsample<Item>(
  items: Item[],
  period: Period,
  timeOf: (item: Item) => number,
  weightOf: (item: Item) => number,
) {
  if (items.length <= COLUMNS) return items;
  const kept = new Map<number, Item>();
  for (const item of items) {
    const column = Math.floor(((timeOf(item) - period.fromMs) / (period.toMs - period.fromMs)) * COLUMNS);
    const heaviest = kept.get(column);
    if (heaviest === undefined || weightOf(item) > weightOf(heaviest)) kept.set(column, item);
  }
  return [...kept.values()];
}

const downsampleSpans = <Span extends { fromMs: number; toMs: number }>(spans: Span[], period: Period): Span[] =>
  downsample(
    spans,
    period,
    ({ fromMs }) => fromMs,
    ({ fromMs, toMs }) => toMs - fromMs,
  );

function barsOf<S extends Step<unknown[]>>(
  steps: S[],
  period: Period,
  styleOf: (step: S) => { tone: string; text: string } | undefined,
): Lane["bars"] {
  const bars = stepsIn(steps, period).flatMap((step, index, all) => {
    const style = styleOf(step);
    const fromMs = Math.max(step[0], period.fromMs);
    const toMs = all[index + 1]?.[0] ?? period.toMs;
    return style ? [{ ...style, fromMs, toMs }] : [];
  });
  return downsampleSpans(bars, period);
}

const marksOf = (marks: TimelineMark[] | undefined, period: Period): Lane["marks"] =>
  downsample(
    (marks ?? []).filter(({ timeMs }) => isWithin(period, timeMs)),
    period,
    ({ timeMs }) => timeMs,
    ({ kind }) => SEVERITY[kind],
  ).map(({ id, timeMs, kind, text }) => ({ id, timeMs, kind, text }));

const suspicionsIn = ({ suspicions = [] }: ServerHistory, period: Period) =>
  suspicions.filter(({ fromMs, toMs = Infinity }) => fromMs <= period.toMs && toMs >= period.fromMs);

function serverLane(server: ServerHistory, period: Period): Lane {
  const graces = suspicionsIn(server, period).map(({ fromMs, toMs = period.toMs, deadlines }) => ({
    fromMs,
    toMs,
    deadlineMs: stepAt(deadlines, toMs)?.[1] ?? toMs,
  }));
  return {
    id: laneIdOf(server),
    name: server.name,
    status: phaseAt(server, period.atMs),
    deadlineMs: suspicionAt(server, period.atMs)?.deadlineMs,
    bars: barsOf(server.steps, period, ([, phase]) => (phase === "Deleted" ? undefined : { tone: phase, text: phase })),
    graces: downsampleSpans(graces, period),
    marks: marksOf(server.marks, period),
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

function severityOfMarks(marks: TimelineMark[] | undefined, period: Period): number {
  let severity = 0;
  for (const { timeMs, kind, ended } of marks ?? []) {
    if (isWithin(period, timeMs))
      severity = Math.max(severity, SEVERITY[kind] + (ended === "match" ? MATCH_ENDED_BONUS : 0));
  }
  return severity;
}

function severityOfServer(server: ServerHistory, period: Period): number {
  if (suspicionAt(server, period.toMs))
    return phaseAt(server, period.toMs) === "Allocated" ? OPEN_SEVERITY.match : OPEN_SEVERITY.server;
  const suspected = server.suspicions && suspicionsIn(server, period).length > 0;
  return Math.max(severityOfMarks(server.marks, period), suspected ? SEVERITY.suspected : 0);
}

function existsIn({ steps }: ServerHistory, { fromMs, toMs }: Period): boolean {
  const last = steps.at(-1);
  return (steps[0]?.[0] ?? Infinity) <= toMs && !(last?.[1] === "Deleted" && last[0] < fromMs);
}

interface NodeGroup {
  node: NodeHistory;
  severity: number;
  servers: { server: ServerHistory; severity: number }[];
}

function clusterLane({ brakes, marks }: ConsoleHistory, period: Period): Lane {
  const isBraked = stepAt(brakes, period.atMs)?.[1];
  return {
    id: CLUSTER_LANE,
    name: "Policy and brake",
    status: isBraked ? "Brake on" : "",
    bars: barsOf(brakes, period, ([, engaged]) => (engaged ? { tone: "unwell", text: "Brake on" } : undefined)),
    graces: [],
    marks: marksOf(marks, period),
  };
}

function fleetLane(fleet: FleetHistory, period: Period): Lane {
  const { name, namespace, rollouts, marks } = fleet;
  const stages = rollouts.filter(([, rollout], index) => !isSameStage(rollout, rollouts[index - 1]?.[1]));
  const shown = rolloutAt(fleet, period.atMs);
  return {
    id: fleetLaneIdOf(fleet),
    name: namespace === "default" ? name : `${namespace}/${name}`,
    status: shown ? titleOfReason(shown.reason) : "",
    bars: barsOf(stages, period, ([, rollout]) => {
      if (!rollout) return undefined;
      const revision = revisionOf(rollout);
      const text = titleOfReason(rollout.reason) + (revision === undefined ? "" : `, revision ${revision}`);
      return { tone: rollout.phase === "Complete" ? "node" : toneOfRollout(rollout), text };
    }),
    graces: [],
    marks: marksOf(marks, period),
  };
}

/** The fleets that had a rollout in the period, or a failed one. Those come first. */
function fleetsToShow(
  { fleets }: ConsoleHistory,
  question: QueryParameters<"timeline">,
  period: Period,
): FleetHistory[] {
  if (question.node !== undefined) return [];
  const terms = parseSearch(question.q);
  const failed = new Set(failedRolloutsIn(fleets, period).map(fleetLaneIdOf));
  const hasFailed = (fleet: FleetHistory) => failed.has(fleetLaneIdOf(fleet));
  return fleets
    .filter(({ name, namespace }) => terms.every((term) => term.matchesOther("fleet", name, namespace)))
    .filter((fleet) => hasFailed(fleet) || severityOfMarks(fleet.marks, period) > 0)
    .sort((a, b) => Number(hasFailed(b)) - Number(hasFailed(a)) || byName(a, b));
}

/** The nodes to show, each with those of its servers that pass the question's filters. */
function groupByNode(history: ConsoleHistory, question: QueryParameters<"timeline">, period: Period): NodeGroup[] {
  const terms = parseSearch(question.q);
  const isWantedNode = (name: string) => question.node === undefined || question.node === name;
  const groups = new Map<string, NodeGroup>(
    history.nodes.map((node) => [node.name, { node, severity: severityOfMarks(node.marks, period), servers: [] }]),
  );
  for (const server of history.servers) {
    const name = server.node ?? NO_NODE;
    if (!isWantedNode(name) || !existsIn(server, period) || !matchesAll(terms, server, period.atMs)) continue;
    const group = groups.get(name) ?? { node: { name, steps: [], marks: [] }, severity: 0, servers: [] };
    groups.set(name, group);
    const severity = severityOfServer(server, period);
    group.servers.push({ server, severity });
    group.severity = Math.max(group.severity, severity);
  }
  const isShownAlone = ({ name, steps }: NodeHistory) =>
    isWantedNode(name) &&
    terms.every((term) => term.matchesOther("node", name)) &&
    stepsIn(steps, period).some(([, condition]) => condition !== null);
  return [...groups.values()].filter(({ node, servers }) => servers.length > 0 || isShownAlone(node));
}

/** Nodes, and the servers on each, are in order of severity. The order does not depend on the moment shown. */
export function timeline(history: ConsoleHistory, question: QueryParameters<"timeline">): QueryResult<"timeline"> {
  const period = periodOf(history, question);
  const groups = groupByNode(history, question, period);
  groups.sort((a, b) => b.severity - a.severity || byName(a.node, b.node));
  // `page` counts pages of nodes, or, if one node is asked for, pages of its servers.
  const isOneNode = question.node !== undefined;
  const nodePage = isOneNode ? 0 : question.page;
  const serverPage = isOneNode ? question.page : 0;
  const serversPerPage = isOneNode ? SERVERS_OF_ONE_NODE : SERVERS_PER_NODE;
  return {
    period,
    cluster: clusterLane(history, period),
    fleets: pageOf(fleetsToShow(history, question, period), 0, MAX_FLEETS, (fleet) => fleetLane(fleet, period)),
    groups: pageOf(groups, nodePage, NODES_PER_PAGE, ({ node, servers }) => {
      servers.sort((a, b) => b.severity - a.severity);
      return {
        node: nodeLane(node, period),
        servers: pageOf(servers, serverPage, serversPerPage, ({ server }) => serverLane(server, period)),
      };
    }),
  };
}
