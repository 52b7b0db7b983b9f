// What a reader must know about every view: that it is not the present, or not the whole story.
import { useContext } from "preact/hooks";
import type { QueryResult } from "../../../shared/console/contract.ts";
import { shortTime, timeOf } from "./format.ts";
import { Outcome, placeOf } from "./incidents.tsx";
import { Link } from "./parts.tsx";
import { followsPresent, inPresent, inView, type Place } from "./place.ts";
import { SourceContext } from "./source.ts";

type Props = { place: Place; frame: QueryResult<"frame"> };

const MOST_OUTCOMES = 3;

const Paused = ({ place, frame: { period } }: Props) => (
  <p class="notice" data-tone="Allocated">
    <strong>Paused:</strong> every view shows {timeOf(period.atMs)} UTC.{" "}
    <Link to={inPresent(place)}>Return to the present</Link>
  </p>
);

/** How the incidents that were under way at the end of the period turned out. */
function Afterwards({ place, frame: { incidents, period } }: Props) {
  const cutOff = incidents
    .filter(({ toMs, node }) => toMs > period.toMs && (place.node ?? node) === node)
    .sort((a, b) => b.matchesEnded - a.matchesEnded || b.ended - a.ended);
  if (cutOff.length === 0) return null;
  return (
    <section class="notice" data-tone={cutOff.some(({ ended }) => ended > 0) ? "bad" : "warn"} aria-label="Afterwards">
      {cutOff.slice(0, MOST_OUTCOMES).map((incident) => (
        <p key={incident.node}>
          The incident on {incident.node || "no node"} went on after this period
          {!incident.open && `, until ${shortTime(incident.toMs, period.toMs)}`}: <Outcome incident={incident} />{" "}
          <Link to={{ ...placeOf(incident, place), open: place.open }}>Show all of it</Link>
        </p>
      ))}
      {cutOff.length > MOST_OUTCOMES && <p>So did {cutOff.length - MOST_OUTCOMES} more.</p>}
    </section>
  );
}

export function Notices({ place, frame }: Props) {
  const { postMortem } = useContext(SourceContext);
  const start = timeOf(frame.startMs);
  const isGone = Math.min(place.at ?? Infinity, place.to ?? Infinity) < frame.startMs;
  const warnings = [
    frame.braked && "The brake is on: many nodes are suspected at once, so verdicts on matches wait.",
    frame.cut && `This period holds too much to show at once, so it starts at ${start}. Choose a shorter one.`,
    isGone && !frame.cut && `That time is before the history that is kept, which starts at ${start}.`,
  ];
  return (
    <>
      {!postMortem && !followsPresent(place) && <Paused place={place} frame={frame} />}
      <Afterwards place={place} frame={frame} />
      {frame.shadow && (
        <p class="notice" data-tone="Allocated">
          <strong>Shadow mode:</strong> this is what Agones did. Matchyard suspects and ends nothing here;{" "}
          {postMortem ? <code>matchyard report</code> : <Link to={inView(place, "what-if")}>a what-if</Link>} shows what
          it would have kept.
        </p>
      )}
      {warnings.filter(Boolean).map((warning) => (
        <p key={warning} class="notice" data-tone="warn" role="status">
          {warning}
        </p>
      ))}
    </>
  );
}
