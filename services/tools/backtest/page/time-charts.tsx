import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { duration } from "../../../../shared/console/duration.ts";
import { ticksIn, timeOf } from "../../console/format.ts";
import type { Report, Series } from "../results.ts";

const HEIGHT = 104;
// A canvas does not follow the theme, so these colours are legible on both light and dark.
const GREY = "#8490a3";
const LINES = {
  requests: { label: "Requests", stroke: "#9061e8" },
  allocated: { label: "Allocated", stroke: "#3b82f6" },
  ready: { label: "Ready", stroke: "#16a36a" },
  starting: { label: "Starting", stroke: "#d08a0b" },
  missed: { label: "Missed", stroke: "#e5484d" },
};
const AXIS = { stroke: GREY, font: "11px system-ui", ticks: { show: false }, grid: { stroke: `${GREY}24`, width: 1 } };

interface Props {
  report: Report;
  series: Series;
}

type Field = keyof typeof LINES;

function chartOptions(width: number, { firstMs, countFromMs }: Report, fields: Field[]): uPlot.Options {
  const ticks = ({ scales: { x }, width }: uPlot) => ticksIn(x?.min ?? 0, x?.max ?? 0, width / 90);
  const shadeWarmUp = (plot: uPlot) => {
    const { left, top, width, height } = plot.bbox;
    const shadedWidth = Math.min(width, plot.valToPos(countFromMs, "x", true) - left);
    plot.ctx.fillStyle = `${GREY}30`;
    if (countFromMs > firstMs && shadedWidth > 0) plot.ctx.fillRect(left, top, shadedWidth, height);
  };
  const lines = fields.map((field) => ({
    ...LINES[field],
    fill: `${LINES[field].stroke}22`,
    paths: uPlot.paths.stepped?.({ align: 1 }),
    points: { show: false },
  }));
  return {
    width,
    height: HEIGHT,
    padding: [8, 16, 0, 0],
    cursor: { y: false, sync: { key: "time" } },
    scales: { x: { time: false }, y: { range: (_plot, _min, max) => [0, Math.max(1, max ?? 0) * 1.1] } },
    axes: [
      {
        ...AXIS,
        size: 24,
        splits: (plot) => ticks(plot).map(({ timeMs }) => timeMs),
        values: (plot) => ticks(plot).map(({ text }) => text),
      },
      { ...AXIS, size: 52, space: 22 },
    ],
    series: [{ label: "Time", value: (_plot, timeMs) => (timeMs === null ? "--" : timeOf(timeMs)) }, ...lines],
    hooks: { drawClear: [shadeWarmUp] },
  };
}

/** The last values are repeated at the end, so that the last step has a width. */
function dataOf({ report, series }: Props, fields: Field[]): uPlot.AlignedData {
  const times = series.requests.map((_, step) => report.firstMs + step * series.stepMs);
  const endMs = Math.max(report.lastMs, report.firstMs + 1000);
  return [[...times, endMs], ...fields.map((field) => [...series[field], series[field].at(-1) ?? 0])];
}

function Chart({ title, fields, ...props }: Props & { title: string; fields: Field[] }) {
  const container = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const element = container.current;
    if (!element) return;
    const chart = new uPlot(chartOptions(element.clientWidth, props.report, fields), dataOf(props, fields), element);
    const observer = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    return () => {
      observer.disconnect();
      chart.destroy();
    };
  }, [props.series]);
  return (
    <figure>
      <figcaption>{title}</figcaption>
      <div ref={container} />
    </figure>
  );
}

export function TimeCharts(props: Props) {
  const { report, series } = props;
  const step = duration(series.stepMs).replace(/^60 s$/, "minute");
  return (
    <>
      <Chart {...props} title={`Requests per ${step}`} fields={["requests"]} />
      <Chart {...props} title="Size of the fleet" fields={["allocated", "ready", "starting"]} />
      <Chart {...props} title="Servers without a match" fields={["ready", "starting"]} />
      <Chart {...props} title={`Misses per ${step}`} fields={["missed"]} />
      <p class="quiet">
        {report.countFromMs > report.firstMs && "The warm-up is shaded. "}Drag to zoom, and double-click to go back.
      </p>
    </>
  );
}
