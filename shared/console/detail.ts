// The query behind the side panel: one lane's current facts, its events, and the evidence of the selected mark.

import type { QueryParameters, QueryResult, TimelineMark } from "./contract.ts";
import { demandIn, uncountedIn } from "./demand.ts";
import { duration } from "./duration.ts";
import {
  CLUSTER_LANE,
  type ConsoleHistory,
  endedMatchOf,
  fleetLaneIdOf,
  fleetPhaseAt,
  type NodeHistory,
  nodeAt,
  periodOf,
  type ServerHistory,
  serverAt,
  stepAt,
} from "./history.ts";
import { rolloutAt } from "./rollouts.ts";

const MAX_LINES = 200;

type EventLine = QueryResult<"detail">["story"][number];

/** An id without a UID means the last server of that name that had been created by `atMs`, or else the first one. */
function findServer(history: ConsoleHistory, laneId: string, atMs: number): ServerHistory | undefined {
  const [kind, namespace, name, uid] = laneId.split("/");
  if (kind !== "gs") return undefined;
  const candidates = history.servers.filter(
    (server) => server.name === name && server.namespace === namespace && (uid === undefined || server.uid === uid),
  );
  return candidates.findLast(({ steps }) => (steps[0]?.[0] ?? 0) <= atMs) ?? candidates[0];
}

/** A line for each change of the server's phase. */
function phaseLines({ steps, ending }: ServerHistory): EventLine[] {
  return steps.flatMap(([timeMs, phase], index): EventLine[] => {
    if (steps[index - 1]?.[1] === phase) return [];
    const reason = ending?.timeMs === timeMs && phase !== "Deleted" ? ` (${ending.reason})` : "";
    return [{ timeMs, kind: "note", text: phase + reason }];
  });
}

const matchLines = ({ matches = [] }: ServerHistory): EventLine[] =>
  matches.map(endedMatchOf).map(({ startedMs, endedMs, outcome, reason }) => {
    const isFinished = outcome === "Finished";
    const text = `The match ${isFinished ? "finished" : "was cut short"} after ${duration(endedMs - startedMs)} (${reason})`;
    return { timeMs: endedMs, kind: "note", text };
  });

/** The marks of a server's node from the server's creation to its end, followed by the server's own marks. */
function marksOfServer({ steps, ending, marks = [] }: ServerHistory, nodeMarks: TimelineMark[]): TimelineMark[] {
  const fromMs = steps[0]?.[0] ?? 0;
  const toMs = ending?.timeMs ?? Infinity;
  return [...nodeMarks.filter(({ timeMs }) => fromMs <= timeMs && timeMs <= toMs), ...marks];
}

/** For a verdict on a lost address, the time at which the node next had that address. */
function addressReturnMs(mark: TimelineMark | undefined, node: NodeHistory | undefined): number | undefined {
  if (!node || mark?.kind !== "verdict" || mark.movedFrom) return undefined;
  const lost = (mark.evidence ?? mark.stood)?.advertised.address;
  if (!lost) return undefined;
  const hasAddress = (index: number) => node.steps[index]?.[2].some(({ address }) => address === lost);
  const isReturn = (index: number) => hasAddress(index) && hasAddress(index - 1) === false;
  return node.steps.find(([timeMs], index) => timeMs >= mark.timeMs && isReturn(index))?.[0];
}

/** As many lines as may be shown, with those of `timeMs` in the middle. */
function linesAround(lines: EventLine[], timeMs: number): EventLine[] {
  const centre = lines.findLastIndex((line) => line.timeMs <= timeMs);
  const first = Math.max(0, Math.min(centre - MAX_LINES / 2, lines.length - MAX_LINES));
  return lines.slice(first, first + MAX_LINES);
}

export function detail(history: ConsoleHistory, question: QueryParameters<"detail">): QueryResult<"detail"> {
  const period = periodOf(history, question);
  const laneId = question.open;
  const server = findServer(history, laneId, period.atMs);
  const node = history.nodes.find(({ name }) => (server ? name === server.node : `node/${name}` === laneId));
  const fleet = history.fleets.find((candidate) => fleetLaneIdOf(candidate) === laneId);
  const lastMatch = stepAt(server?.matches ?? [], period.atMs);
  const sharedMarks = laneId === CLUSTER_LANE ? history.marks : ((node ?? fleet)?.marks ?? []);
  const marks = server ? marksOfServer(server, sharedMarks) : sharedMarks;
  const selected = marks.find(({ id }) => id === question.mark);
  const lines = [
    ...marks.map(({ id, timeMs, kind, text }): EventLine => ({ id, timeMs, kind, text })),
    ...(server ? [...matchLines(server), ...phaseLines(server)] : []),
  ].sort((a, b) => a.timeMs - b.timeMs);
  const shownLines = linesAround(lines, selected?.timeMs ?? period.atMs);
  return {
    period,
    found: Boolean(server ?? node ?? fleet) || laneId === CLUSTER_LANE,
    undecided: server?.suspicions?.some(({ toMs }) => toMs === undefined) ?? false,
    server: server && {
      ...serverAt(server, period.atMs),
      labels: Object.entries(server.labels),
      annotations: Object.entries(server.annotations),
      keys: server.keys?.slice(-MAX_LINES) ?? [],
      lastMatch: lastMatch && endedMatchOf(lastMatch),
    },
    fleet: fleet && {
      name: fleet.name,
      namespace: fleet.namespace,
      phase: fleetPhaseAt(fleet, period.atMs),
      rollout: rolloutAt(fleet, period.atMs),
      demand: demandIn(history, fleet, period),
    },
    uncounted: uncountedIn(history, period),
    node: node && nodeAt(node, period.atMs),
    selected,
    backMs: addressReturnMs(selected, node),
    story: shownLines,
    omitted: lines.length - shownLines.length,
  };
}
