import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import type { FleetRow, Period } from "../../../shared/console/contract.ts";
import { formatNumber, fullName, ticksIn, timeOf } from "./format.ts";
import { percentOf } from "./periods.ts";

const HEIGHT = 150;
// A canvas does not follow the theme, so these colours are legible on both light and dark.
const SERIES = [
  { label: "Ready", stroke: "#16a36a", fill: "#16a36a1f", width: 2 },
  { label: "Allocated", stroke: "#3b82f6", fill: "#3b82f61f", width: 2 },
  { label: "Desired", stroke: "#8490a3", dash: [5, 4], width: 1.5 },
];
/** The bars of missed requests have a scale of their own, on which the tallest takes this share of the height. */
const MISSED = { fill: "#e5484db3", heightShare: 0.5, leastHeight: 4 };
const AXIS = {
  stroke: "#7c889b",
  font: "11px system-ui",
  ticks: { show: false },
  grid: { stroke: "#8490a324", width: 1 },
};

interface Props {
  fleet: FleetRow;
  period: Period;
  onZoom(fromMs: number, toMs: number): void;
}

/** The last values are repeated at the end of the period, so that the lines reach it. */
function dataOf({ series }: FleetRow, { toMs }: Period): uPlot.AlignedData {
  const last = series.at(-1);
  const points = last && last[0] < toMs ? [...series, [toMs, last[1], last[2], last[3]] as const] : series;
  return [
    points.map(([timeMs]) => timeMs),
    ...([1, 2, 3] as const).map((field) => points.map((point) => point[field])),
  ];
}

function drawMissed(plot: uPlot, { missedSeries }: FleetRow): void {
  const { ctx, bbox } = plot;
  const most = Math.max(...missedSeries.map(([, , missed]) => missed));
  ctx.save();
  ctx.fillStyle = MISSED.fill;
  for (const [fromMs, toMs, missed] of missedSeries) {
    const left = plot.valToPos(fromMs, "x", true);
    const height = Math.max(MISSED.leastHeight * uPlot.pxRatio, (bbox.height * MISSED.heightShare * missed) / most);
    ctx.fillRect(left, bbox.top + bbox.height - height, plot.valToPos(toMs, "x", true) - left, height);
  }
  ctx.restore();
}

/** The chart outlives a render, so its callbacks read the current props from `latest`. */
function chartOptions(width: number, latest: { current: Props }, onHover: (text: string) => void): uPlot.Options {
  const ticks = (plot: uPlot) => ticksIn(latest.current.period.fromMs, latest.current.period.toMs, plot.width / 90);
  const hover = ({ cursor: { left = -1 }, data, posToVal }: uPlot) => {
    const timeMs = Math.round(posToVal(left, "x"));
    const index = left < 0 ? -1 : Array.from(data[0]).findLastIndex((time) => time <= timeMs);
    const counts = SERIES.map(({ label }, field) => `${data[field + 1]?.[index] ?? "–"} ${label}`);
    const bar = latest.current.fleet.missedSeries.find(([fromMs, toMs]) => fromMs <= timeMs && timeMs < toMs);
    if (bar) counts.push(`${formatNumber(bar[2])} missed`);
    onHover(index < 0 ? "" : `${timeOf(timeMs)}: ${counts.join(", ")}`);
  };
  const zoom = ({ select: { left, width }, posToVal, setSelect }: uPlot) => {
    if (width > 4) latest.current.onZoom(posToVal(left, "x"), posToVal(left + width, "x"));
    setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  };
  return {
    width,
    height: HEIGHT,
    padding: [8, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { setScale: false } },
    scales: {
      x: { time: false, range: () => [latest.current.period.fromMs, latest.current.period.toMs] },
      y: { range: (_plot, _min, max) => [0, Math.max(1, max ?? 0) * 1.1] },
    },
    axes: [
      {
        ...AXIS,
        size: 24,
        splits: (plot) => ticks(plot).map(({ timeMs }) => timeMs),
        values: (plot) => ticks(plot).map(({ text }) => text),
      },
      {
        ...AXIS,
        size: 58,
        space: 26,
        incrs: [1, 10, 100, 1e3, 1e4, 1e5].flatMap((unit) => [unit, 2 * unit, 5 * unit]),
      },
    ],
    series: [
      {},
      ...SERIES.map((style) => ({ ...style, paths: uPlot.paths.stepped?.({ align: 1 }), points: { show: false } })),
    ],
    hooks: { draw: [(plot) => drawMissed(plot, latest.current.fleet)], setCursor: [hover], setSelect: [zoom] },
  };
}

/** Dragging across it zooms the whole console. */
export function FleetChart(props: Props) {
  const { fleet, period } = props;
  const container = useRef<HTMLDivElement>(null);
  const caption = useRef<HTMLElement>(null);
  const plot = useRef<{ chart: uPlot; shade: HTMLElement }>(null);
  const latest = useRef(props);
  latest.current = props;

  useLayoutEffect(() => {
    const element = container.current;
    if (!element) return;
    const onHover = (text: string) => caption.current?.replaceChildren(text);
    const chart = new uPlot(chartOptions(element.clientWidth, latest, onHover), [[], [], [], []], element);
    // This dims the part of the chart after the moment shown.
    const shade = document.createElement("div");
    shade.className = "later";
    chart.over.appendChild(shade);
    const resizeObserver = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizeObserver.observe(element);
    plot.current = { chart, shade };
    return () => {
      resizeObserver.disconnect();
      chart.destroy();
    };
  }, [container, caption]);

  useLayoutEffect(() => {
    if (!plot.current) return;
    plot.current.chart.setData(dataOf(fleet, period));
    plot.current.shade.style.left = percentOf(period, period.atMs);
  }, [fleet, period]);

  const label = `Servers of fleet ${fullName(fleet)} over time. ${formatNumber(fleet.ready)} Ready and ${formatNumber(fleet.allocated)} Allocated at the moment shown.`;
  return (
    <figure class="chart">
      <div ref={container} role="img" aria-label={label} />
      <figcaption ref={caption} class="quiet" />
    </figure>
  );
}
