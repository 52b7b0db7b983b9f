import { useContext } from "preact/hooks";
import type { QueryResult } from "../../../shared/console/contract.ts";
import { duration } from "../../../shared/console/duration.ts";
import { DEFAULT_SPAN_SECONDS } from "../../../shared/console/history.ts";
import { DataSourceContext } from "./data-source.ts";
import { clockOf, dayOf, shortTime, timeOf } from "./format.ts";
import { selectPeriod, spanStyle, withFixedPeriod } from "./periods.ts";
import { atPresent, followsPresent, navigate, type Route, replaceRoute } from "./route.ts";

const SPANS = [300, 900, 3_600, 21_600, 86_400];
const ARROW_STEPS = 100;
const ARROWS: Record<string, number> = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

/** The option of the period menu that a route stands for. */
function chosenOption({ from, to, span = DEFAULT_SPAN_SECONDS }: Route): string {
  if (to !== undefined) return "other";
  if (from === 0) return "all";
  return from === undefined && SPANS.includes(span) ? String(span) : "other";
}

function PeriodChoice({ route, lengthMs }: { route: Route; lengthMs: number }) {
  const chosen = chosenOption(route);
  const choose = (value: string) => {
    if (value === "all") navigate({ ...atPresent(route), from: 0, span: undefined });
    else navigate({ ...atPresent(route), span: Number(value) });
  };
  return (
    <select aria-label="Period" value={chosen} onChange={({ currentTarget }) => choose(currentTarget.value)}>
      {chosen === "other" && <option value="other">Period of {duration(lengthMs)}</option>}
      {SPANS.map((seconds) => (
        <option key={seconds} value={seconds}>
          Last {duration(seconds * 1000)}
        </option>
      ))}
      <option value="all">All history</option>
    </select>
  );
}

interface Props {
  route: Route;
  frame: QueryResult<"frame">;
  /** What is on show is not being kept up to date. */
  isBehind: boolean;
}

export function TimeBar({ route, frame, isBehind }: Props) {
  const { postMortem } = useContext(DataSourceContext);
  const { period, incidents, failedRollouts, previousMs, nextMs } = frame;
  const { fromMs, toMs } = period;
  // The moment is taken from the route, so that the slider moves at once and does not wait for an answer.
  const atMs = Math.min(Math.max(route.at ?? period.atMs, fromMs), toMs);
  const isLive = followsPresent(route);
  const canZoomOut = fromMs > frame.startMs || (postMortem ? toMs < frame.endMs : frame.older || !isLive);
  const moveTo = (timeMs: number) =>
    replaceRoute(withFixedPeriod(route, period, Math.min(Math.max(timeMs, fromMs), toMs)));
  const zoom = (factor: number) => {
    const lengthMs = (toMs - fromMs) * factor;
    if (isLive && !postMortem) {
      navigate({ ...route, from: undefined, span: Math.ceil(lengthMs / 1000) });
      return;
    }
    // The new period is centred on the moment, unless it would then end too late.
    const historyEndMs = postMortem ? frame.endMs : Math.max(Date.now(), toMs);
    const latestEndMs = factor < 1 ? toMs : historyEndMs;
    const endMs = Math.min(atMs + lengthMs / 2, latestEndMs);
    navigate({ ...route, ...selectPeriod(endMs - lengthMs, endMs, route.at) });
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const direction = ARROWS[event.key];
    if (!direction || event.altKey || event.metaKey) return;
    event.preventDefault();
    const stepMs = event.shiftKey ? 1_000 : Math.max(1, (toMs - fromMs) / ARROW_STEPS);
    moveTo(atMs + direction * stepMs);
  };
  const button = (label: string, sign: string, action: (() => void) | false) => (
    <button type="button" aria-label={label} title={label} aria-disabled={!action} onClick={action || undefined}>
      {sign}
    </button>
  );
  const liveLabel = isBehind ? "Not live" : "Live";
  const reset = () => navigate(atPresent(route));
  return (
    <section class="time-bar" aria-label="Time">
      <p class="moment">
        <time dateTime={new Date(atMs).toISOString()}>{clockOf(atMs)}</time>
        <span class="quiet">{dayOf(atMs)} UTC</span>
      </p>
      <span class="buttons">
        {button("Previous event", "‹", previousMs !== undefined && (() => moveTo(previousMs)))}
        {button("Next event", "›", nextMs !== undefined && (() => moveTo(nextMs)))}
      </span>
      <div class="slider">
        <div class="incidents" aria-hidden="true">
          {incidents.map((incident) => (
            <i
              key={`${incident.node} ${incident.fromMs}`}
              data-tone={incident.ended > 0 ? "bad" : "warn"}
              style={spanStyle(period, incident.fromMs, incident.toMs)}
            />
          ))}
          {failedRollouts.map(({ namespace, name, fromMs }) => (
            <i key={`${namespace}/${name} ${fromMs}`} data-tone="bad" style={spanStyle(period, fromMs, fromMs)} />
          ))}
        </div>
        <input
          type="range"
          aria-label="Moment"
          aria-valuetext={`${timeOf(atMs)} UTC`}
          min={0}
          max={toMs - fromMs}
          value={atMs - fromMs}
          onInput={({ currentTarget }) => moveTo(fromMs + currentTarget.valueAsNumber)}
          onKeyDown={onKeyDown}
        />
        <span class="quiet">{shortTime(fromMs, atMs)}</span>
        <span class="quiet">{shortTime(toMs, atMs)}</span>
      </div>
      <span class="buttons">
        {button("Zoom out", "−", canZoomOut && (() => zoom(2)))}
        {button("Zoom in", "+", () => zoom(0.5))}
      </span>
      {postMortem ? (
        <button type="button" onClick={reset}>
          Whole recording
        </button>
      ) : (
        <>
          <PeriodChoice route={route} lengthMs={toMs - fromMs} />
          <button type="button" class="live" aria-pressed={isLive && !isBehind} onClick={reset}>
            {isLive ? liveLabel : "Go live"}
          </button>
        </>
      )}
    </section>
  );
}
