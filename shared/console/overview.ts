// The query behind the overview: totals, suspected servers, fleets, nodes and servers at one moment.

import type { FleetRow, NodeRow, Period, QueryParameters, QueryResult } from "./contract.ts";
import { demandIn, missedSeries, shortagesIn, uncountedIn } from "./demand.ts";
import {
  byName,
  type ConsoleHistory,
  type FleetHistory,
  fleetPhaseAt,
  isWithin,
  nodeAt,
  pageOf,
  periodOf,
  phaseAt,
  type ServerHistory,
  serverAt,
  stepAt,
  stepsIn,
  suspicionAt,
} from "./history.ts";
import { rolloutAt } from "./rollouts.ts";

const ROWS = { suspects: 10, fleets: 6, nodes: 15, servers: 15 };
const CHART_COLUMNS = 300;

type FleetStep = FleetHistory["steps"][number];

/** Keeps two steps of each column: its last, and the one with the fewest Ready servers, so that a shortage shows. */
function downsample(steps: FleetStep[], { fromMs, toMs }: Period): FleetStep[] {
  if (steps.length <= 2 * CHART_COLUMNS) return steps;
  const columns = new Map<number, [lowest: FleetStep, last: FleetStep]>();
  for (const step of steps) {
    const column = Math.floor(((step[0] - fromMs) / (toMs - fromMs)) * CHART_COLUMNS);
    const [lowest = step] = columns.get(column) ?? [];
    columns.set(column, [step[1] < lowest[1] ? step : lowest, step]);
  }
  return [...new Set([...columns.values()].flat())];
}

function fleetRow(history: ConsoleHistory, fleet: FleetHistory, period: Period): FleetRow {
  const { name, namespace, steps } = fleet;
  const [, ready = 0, allocated = 0, desired = null] = stepAt(steps, period.atMs) ?? [];
  const series = downsample(stepsIn(steps, period), period).map(
    ([timeMs, ...counts]): FleetStep => [Math.max(timeMs, period.fromMs), ...counts],
  );
  const view = rolloutAt(fleet, period.atMs);
  const rollout = view && { phase: view.phase, reason: view.reason, paused: view.paused };
  return {
    name,
    namespace,
    phase: fleetPhaseAt(fleet, period.atMs),
    ready,
    allocated,
    desired,
    rollout,
    series,
    demand: demandIn(history, fleet, period),
    missedSeries: missedSeries(fleet, period),
  };
}

const zeroCounts = () => ({ ready: 0, allocated: 0, suspected: 0, servers: 0 });

type CountedNode = NodeRow & { suspected: number };

/** Nodes with more suspected servers come first, and then those that are not simply Ready. */
const troubledFirst = (a: CountedNode, b: CountedNode): number =>
  b.suspected - a.suspected || Number(a.condition === "Ready") - Number(b.condition === "Ready") || byName(a, b);

/** A fleet is listed if it existed, or had Ready or Allocated servers, at some time in the period. */
const isFleetIn = ({ steps }: FleetHistory, period: Period): boolean =>
  stepsIn(steps, period).some(([, ready, allocated, desired]) => ready > 0 || allocated > 0 || desired !== null);

export function overview(history: ConsoleHistory, question: QueryParameters<"overview">): QueryResult<"overview"> {
  const period = periodOf(history, question);
  const { atMs } = period;
  const totals = { ...zeroCounts(), matchesEnded: 0 };
  const perNode = new Map(history.nodes.map(({ name }) => [name, zeroCounts()]));
  const present: ServerHistory[] = [];
  const suspects: { server: ServerHistory; deadlineMs: number; hasMatch: boolean }[] = [];
  const upToMoment = { ...period, toMs: atMs };
  for (const server of history.servers) {
    for (const [endedMs, , { outcome }] of server.matches ?? []) {
      if (outcome === "CutShort" && isWithin(upToMoment, endedMs)) totals.matchesEnded++;
    }
    const phase = phaseAt(server, atMs);
    if (phase === "Deleted" || phase === "NotCreated") continue;
    present.push(server);
    const suspicion = suspicionAt(server, atMs);
    const hasMatch = phase === "Allocated";
    if (suspicion) suspects.push({ server, deadlineMs: suspicion.deadlineMs, hasMatch });
    for (const counts of [totals, perNode.get(server.node ?? "")]) {
      if (!counts) continue;
      counts.servers++;
      if (phase === "Ready") counts.ready++;
      if (phase === "Allocated") counts.allocated++;
      if (suspicion) counts.suspected++;
    }
  }
  const nodes = history.nodes
    .map((node) => ({ ...nodeAt(node, atMs), ...(perNode.get(node.name) ?? zeroCounts()) }))
    .filter(({ condition }) => condition !== undefined)
    .sort(troubledFirst);
  const fleets = history.fleets.filter((fleet) => isFleetIn(fleet, period)).sort(byName);
  return {
    period,
    totals: { ...totals, nodes: nodes.length },
    suspects: suspects
      .sort((a, b) => Number(b.hasMatch) - Number(a.hasMatch) || a.deadlineMs - b.deadlineMs)
      .slice(0, ROWS.suspects)
      .map(({ server }) => serverAt(server, atMs)),
    fleets: pageOf(fleets, question.fleetPage, ROWS.fleets, (fleet) => fleetRow(history, fleet, period)),
    shortages: shortagesIn(history, period),
    uncounted: uncountedIn(history, period),
    nodes: pageOf(nodes, question.nodePage, ROWS.nodes, (node) => node),
    servers: pageOf(present.reverse(), question.page, ROWS.servers, (server) => serverAt(server, atMs)),
  };
}
