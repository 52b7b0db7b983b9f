import { useContext } from "preact/hooks";
import type { QueryResult } from "../../../shared/console/contract.ts";
import { DEFAULT_SPAN_SECONDS } from "../../../shared/console/history.ts";
import { clockOf, dayOf, duration, shortTime, timeOf } from "./format.ts";
import { between, pinned, stretchOf } from "./periods.ts";
import { adjust, followsPresent, go, inPresent, type Place } from "./place.ts";
import { SourceContext } from "./source.ts";

const SPANS = [300, 900, 3_600, 21_600, 86_400];
const ARROW_STEPS = 100;
const ARROWS: Record<string, number> = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

function PeriodChoice({ place, lengthMs }: { place: Place; lengthMs: number }) {
  const { from, to, span = DEFAULT_SPAN_SECONDS } = place;
  const named = from === 0 ? "all" : from === undefined && SPANS.includes(span) && String(span);
  const chosen = (to === undefined && named) || "other";
  const choose = (value: string) => {
    const [from, span] = value === "all" ? [0, undefined] : [undefined, Number(value)];
    go({ ...place, from, span, to: undefined, at: undefined });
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
  place: Place;
  frame: QueryResult<"frame">;
  /** What is on show is not being kept up to date. */
  isBehind: boolean;
}

export function TimeBar({ place, frame, isBehind }: Props) {
  const { postMortem } = useContext(SourceContext);
  const { period, incidents, previousMs, nextMs } = frame;
  const { fromMs, toMs } = period;
  // From the place, so that the slider follows the hand and not the answers.
  const atMs = Math.min(Math.max(place.at ?? period.atMs, fromMs), toMs);
  const isLive = followsPresent(place);
  const hasMore = fromMs > frame.startMs || (postMortem ? toMs < frame.endMs : frame.older || !isLive);
  const moveTo = (timeMs: number) => adjust(pinned(place, period, Math.min(Math.max(timeMs, fromMs), toMs)));
  const zoom = (factor: number) => {
    const halfMs = ((toMs - fromMs) * factor) / 2;
    const endMs = Math.min(atMs + halfMs, factor < 1 ? toMs : postMortem ? frame.endMs : Math.max(Date.now(), toMs));
    const when = between(endMs - 2 * halfMs, endMs, place.at);
    go(isLive && !postMortem ? { ...place, from: undefined, span: Math.ceil(halfMs / 500) } : { ...place, ...when });
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const direction = ARROWS[event.key];
    if (!direction || event.altKey || event.metaKey) return;
    event.preventDefault();
    moveTo(atMs + direction * (event.shiftKey ? 1_000 : Math.max(1, (toMs - fromMs) / ARROW_STEPS)));
  };
  const button = (label: string, sign: string, action: (() => void) | false) => (
    <button type="button" aria-label={label} title={label} aria-disabled={!action} onClick={action || undefined}>
      {sign}
    </button>
  );
  const reset = () => go(inPresent(place));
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
              style={stretchOf(period, incident.fromMs, incident.toMs)}
            />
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
        {button("Zoom out", "−", hasMore && (() => zoom(2)))}
        {button("Zoom in", "+", () => zoom(0.5))}
      </span>
      {postMortem ? (
        <button type="button" onClick={reset}>
          Whole recording
        </button>
      ) : (
        <>
          <PeriodChoice place={place} lengthMs={toMs - fromMs} />
          <button type="button" class="live" aria-pressed={isLive && !isBehind} onClick={reset}>
            {isLive ? (isBehind ? "Not live" : "Live") : "Go live"}
          </button>
        </>
      )}
    </section>
  );
}
