// Every candidate as a point. It is SVG, so that each point can take a click and the page's colours.
import { formatNumber } from "../../console/format.ts";
import { missedPercentOf } from "../columns.ts";
import type { Result } from "../results.ts";
import type { Choice } from "./choice.ts";

const WIDTH = 520;
const HEIGHT = 520;
const PLOT = { left: 64, right: WIDTH - 20, top: 16, bottom: HEIGHT - 48 };
const PERCENT_TICKS = [0, 0.1, 0.3, 1, 3, 10, 30, 100];
/** With more candidates than this, only the chosen one is labelled. */
const MAX_LABELS = 8;

/** Logarithmic, since 0.1% and 1% differ as much as 1% and 10% do, but linear near 0 so that no misses has a place. */
const stretched = (percent: number): number => Math.asinh(percent / 0.1);

function hourTicks(most: number): number[] {
  const unit = 10 ** Math.floor(Math.log10(most / 5));
  const step = unit * ([1, 2, 5].find((factor) => unit * factor * 6 >= most) ?? 10);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

/** The candidates that no other beats in both misses and idle hours, the fewest misses first. */
function frontierOf(results: Result[]): Result[] {
  const frontier: Result[] = [];
  for (const result of results.toSorted((a, b) => a.missed - b.missed || a.idleServerHours - b.idleServerHours)) {
    if (result.idleServerHours < (frontier.at(-1)?.idleServerHours ?? Infinity)) frontier.push(result);
  }
  return frontier;
}

export function TradeOff({ results, labels, chosen, onChoose }: Choice) {
  const hours = hourTicks(Math.max(0.01, ...results.map(({ idleServerHours }) => idleServerHours)));
  const worstPercent = Math.max(1, ...results.map(missedPercentOf));
  const percents = PERCENT_TICKS.slice(0, PERCENT_TICKS.findIndex((tick) => tick >= worstPercent) + 1);
  const xOf = (percent: number) =>
    PLOT.left + ((PLOT.right - PLOT.left) * stretched(percent)) / stretched(percents.at(-1) ?? 100);
  const yOf = (idle: number) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * idle) / (hours.at(-1) ?? 1);
  const placeOf = (result: Result) => ({ x: xOf(missedPercentOf(result)), y: yOf(result.idleServerHours) });
  const frontier = frontierOf(results).map(placeOf);
  // The chosen point is drawn last, on top of the others.
  const points = [...results.entries()].sort(([a], [b]) => Number(a === chosen) - Number(b === chosen));
  return (
    <svg class="trade-off" viewBox={`0 0 ${WIDTH} ${HEIGHT}`} aria-label="Idle hours against misses, by candidate">
      {hours.map((tick) => (
        <g key={tick} transform={`translate(0 ${yOf(tick)})`}>
          <line x1={PLOT.left} x2={PLOT.right} />
          <text x={PLOT.left - 8} y={4} text-anchor="end">
            {formatNumber(tick)}
          </text>
        </g>
      ))}
      {percents.map((tick) => (
        <g key={tick} transform={`translate(${xOf(tick)} 0)`}>
          <line y1={PLOT.top} y2={PLOT.bottom} />
          <text y={PLOT.bottom + 18} text-anchor="middle">{`${tick}%`}</text>
        </g>
      ))}
      <text x={(PLOT.left + PLOT.right) / 2} y={HEIGHT - 8} text-anchor="middle">
        Requests missed
      </text>
      <text transform={`translate(12 ${PLOT.bottom / 2}) rotate(-90)`} text-anchor="middle">
        Idle server-hours
      </text>
      <polyline points={frontier.map(({ x, y }) => `${x},${y}`).join(" ")} />
      {points.map(([index, result]) => {
        const { x, y } = placeOf(result);
        const isOnLeft = x < WIDTH * 0.65;
        const figures = `${missedPercentOf(result).toFixed(2)}% missed, ${formatNumber(result.idleServerHours)} idle hours`;
        return (
          <g key={index} class="point" aria-current={index === chosen} onPointerDown={() => onChoose(index)}>
            <title>{`${labels[index]}: ${figures}`}</title>
            <circle cx={x} cy={y} r={index === chosen ? 7 : 4.5} />
            {(index === chosen || results.length <= MAX_LABELS) && (
              <text x={x + (isOnLeft ? 11 : -11)} y={y + 4} text-anchor={isOnLeft ? "start" : "end"}>
                {labels[index]}
              </text>
            )}
          </g>
        );
      })}
    </svg>
  );
}
