import type { Mark, QueryParameters, QueryResult } from "./contract.ts";
import {
  CLUSTER_LANE,
  type ConsoleHistory,
  type Life,
  type NodeHistory,
  nodeAt,
  periodOf,
  serverAt,
} from "./history.ts";

const MOST_LINES = 200;

type Line = QueryResult<"detail">["story"][number];

/** Without a UID, the last server of that name by the moment shown, or else the first. */
function lifeNamed({ lives }: ConsoleHistory, id: string, atMs: number): Life | undefined {
  const [kind, namespace, name, uid] = id.split("/");
  if (kind !== "gs") return undefined;
  const all = lives.filter(
    (life) => life.name === name && life.namespace === namespace && (uid ?? life.uid) === life.uid,
  );
  return all.findLast(({ steps }) => (steps[0]?.[0] ?? 0) <= atMs) ?? all[0];
}

function phaseLines({ steps, ending }: Life): Line[] {
  return steps.flatMap(([timeMs, phase], index): Line[] => {
    if (steps[index - 1]?.[1] === phase) return [];
    const why = ending?.timeMs === timeMs && phase !== "Deleted" ? ` (${ending.reason})` : "";
    return [{ timeMs, kind: "note", text: phase + why }];
  });
}

/** A node's marks during a server's life there. */
function marksAround({ steps, ending }: Life, marks: Mark[]): Mark[] {
  const fromMs = steps[0]?.[0] ?? 0;
  const toMs = ending?.timeMs ?? Infinity;
  return marks.filter(({ timeMs }) => fromMs <= timeMs && timeMs <= toMs);
}

function returnAfter(mark: Mark | undefined, node: NodeHistory | undefined): number | undefined {
  const wanted = mark?.kind === "verdict" && !mark.movedFrom && (mark.evidence ?? mark.stood)?.advertised.address;
  if (!wanted || !node) return undefined;
  const has = (index: number) => node.steps[index]?.[2].some(({ address }) => address === wanted);
  return node.steps.find(([timeMs], index) => timeMs >= mark.timeMs && has(index) && has(index - 1) === false)?.[0];
}

export function detail(chronicle: ConsoleHistory, question: QueryParameters<"detail">): QueryResult<"detail"> {
  const period = periodOf(chronicle, question);
  const { open } = question;
  const life = lifeNamed(chronicle, open, period.atMs);
  const node = chronicle.nodes.find(({ name }) => (life ? name === life.node : `node/${name}` === open));
  const ofLane = open === CLUSTER_LANE ? chronicle.marks : (node?.marks ?? []);
  const marks = life ? [...marksAround(life, ofLane), ...(life.marks ?? [])] : ofLane;
  const selected = marks.find(({ id }) => id === question.mark);
  const lines = [
    ...marks.map(({ id, timeMs, kind, text }): Line => ({ id, timeMs, kind, text })),
    ...(life ? phaseLines(life) : []),
  ].sort((a, b) => a.timeMs - b.timeMs);
  const centre = lines.findLastIndex(({ timeMs }) => timeMs <= (selected?.timeMs ?? period.atMs));
  const first = Math.max(0, Math.min(centre - MOST_LINES / 2, lines.length - MOST_LINES));
  const story = lines.slice(first, first + MOST_LINES);
  return {
    period,
    found: Boolean(life ?? node) || open === CLUSTER_LANE,
    undecided: life?.graces?.some(({ toMs }) => toMs === undefined) ?? false,
    server: life && {
      ...serverAt(life, period.atMs),
      labels: Object.entries(life.labels),
      annotations: Object.entries(life.annotations),
      keys: life.keys?.slice(-MOST_LINES) ?? [],
    },
    node: node && nodeAt(node, period.atMs),
    selected,
    backMs: returnAfter(selected, node),
    story,
    omitted: lines.length - story.length,
  };
}
