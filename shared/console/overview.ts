import type { FleetRow, Period, QueryParameters, QueryResult } from "./contract.ts";
import {
  byName,
  type ConsoleHistory,
  type FleetHistory,
  fleetPhaseAt,
  type Life,
  nodeAt,
  pageOf,
  periodOf,
  phaseAt,
  serverAt,
  stepAt,
  stepsIn,
  suspicionAt,
  within,
} from "./history.ts";

const SHOWN = { suspects: 10, fleets: 6, nodes: 15, servers: 15 };
const CHART_COLUMNS = 300;

type FleetStep = FleetHistory["steps"][number];

/** Of each column's steps, the one with the fewest Ready servers and the last, so that no shortage is smoothed away. */
function thinned(steps: FleetStep[], { fromMs, toMs }: Period): FleetStep[] {
  if (steps.length <= 2 * CHART_COLUMNS) return steps;
  const columns = new Map<number, [lowest: FleetStep, last: FleetStep]>();
  for (const step of steps) {
    const column = Math.floor(((step[0] - fromMs) / (toMs - fromMs)) * CHART_COLUMNS);
    const [lowest = step] = columns.get(column) ?? [];
    columns.set(column, [step[1] < lowest[1] ? step : lowest, step]);
  }
  return [...new Set([...columns.values()].flat())];
}

function fleetRow(fleet: FleetHistory, period: Period): FleetRow {
  const { name, namespace, steps } = fleet;
  const [, ready = 0, allocated = 0, desired = null] = stepAt(steps, period.atMs) ?? [];
  const series = thinned(stepsIn(steps, period), period).map(
    ([timeMs, ...counts]): FleetStep => [Math.max(timeMs, period.fromMs), ...counts],
  );
  return { name, namespace, phase: fleetPhaseAt(fleet, period.atMs), ready, allocated, desired, series };
}

const noCounts = () => ({ ready: 0, allocated: 0, suspected: 0, servers: 0 });

export function overview(chronicle: ConsoleHistory, question: QueryParameters<"overview">): QueryResult<"overview"> {
  const period = periodOf(chronicle, question);
  const { atMs } = period;
  const totals = { ...noCounts(), matchesEnded: 0 };
  const perNode = new Map(chronicle.nodes.map(({ name }) => [name, noCounts()]));
  const present: Life[] = [];
  const suspects: { life: Life; deadlineMs: number; match: number }[] = [];
  const untilNow = { ...period, toMs: atMs };
  for (const life of chronicle.lives) {
    if (life.marks?.some(({ ended, timeMs }) => ended === "match" && within(untilNow, timeMs))) totals.matchesEnded++;
    const phase = phaseAt(life, atMs);
    if (phase === "Deleted" || phase === "NotCreated") continue;
    present.push(life);
    const suspicion = suspicionAt(life, atMs);
    const match = Number(phase === "Allocated" || phase === "Reserved");
    if (suspicion) suspects.push({ life, deadlineMs: suspicion.deadlineMs, match });
    for (const counts of [totals, perNode.get(life.node ?? "")]) {
      if (!counts) continue;
      counts.servers++;
      if (phase === "Ready") counts.ready++;
      if (phase === "Allocated") counts.allocated++;
      if (suspicion) counts.suspected++;
    }
  }
  const nodes = chronicle.nodes
    .map((node) => ({ ...nodeAt(node, atMs), ...(perNode.get(node.name) ?? noCounts()) }))
    .filter(({ condition }) => condition !== undefined)
    .sort(
      (a, b) =>
        b.suspected - a.suspected || Number(a.condition === "Ready") - Number(b.condition === "Ready") || byName(a, b),
    );
  const fleets = chronicle.fleets
    .filter(({ steps }) => stepsIn(steps, period).some(([, ready, held, desired]) => ready || held || desired !== null))
    .sort(byName);
  return {
    period,
    totals: { ...totals, nodes: nodes.length },
    suspects: suspects
      .sort((a, b) => b.match - a.match || a.deadlineMs - b.deadlineMs)
      .slice(0, SHOWN.suspects)
      .map(({ life }) => serverAt(life, atMs)),
    fleets: pageOf(fleets, question.fleetPage, SHOWN.fleets, (fleet) => fleetRow(fleet, period)),
    nodes: pageOf(nodes, question.nodePage, SHOWN.nodes, (node) => node),
    servers: pageOf(present.reverse(), question.page, SHOWN.servers, (life) => serverAt(life, atMs)),
  };
}
