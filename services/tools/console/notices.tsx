// What a reader must know about every view: that it is not the present, or not complete.
import { useContext } from "preact/hooks";
import type { QueryResult } from "../../../shared/console/contract.ts";
import { Link } from "./components.tsx";
import { DataSourceContext } from "./data-source.ts";
import { shortTime, timeOf } from "./format.ts";
import { IncidentOutcome, incidentRoute } from "./incidents.tsx";
import { atPresent, followsPresent, type Route, toView } from "./route.ts";

type Props = { route: Route; frame: QueryResult<"frame"> };

const MAX_OUTCOMES = 3;

const Paused = ({ route, frame: { period } }: Props) => (
  <p class="notice" data-tone="Allocated">
    <strong>Paused:</strong> {route.view === "matches" ? "a server's history is shown as of" : "every view shows"}{" "}
    {timeOf(period.atMs)} UTC. <Link to={atPresent(route)}>Return to the present</Link>
  </p>
);

/** How the incidents that were under way at the end of the period turned out. */
function Afterwards({ route, frame: { incidents, period } }: Props) {
  const cutOff = incidents
    .filter(({ toMs, node }) => toMs > period.toMs && (route.node ?? node) === node)
    .sort((a, b) => b.matchesEnded - a.matchesEnded || b.ended - a.ended);
  if (cutOff.length === 0) return null;
  return (
    <section class="notice" data-tone={cutOff.some(({ ended }) => ended > 0) ? "bad" : "warn"} aria-label="Afterwards">
      {cutOff.slice(0, MAX_OUTCOMES).map((incident) => (
        <p key={incident.node}>
          The incident on {incident.node || "no node"} went on after this period
          {!incident.open && `, until ${shortTime(incident.toMs, period.toMs)}`}:{" "}
          <IncidentOutcome incident={incident} />{" "}
          <Link to={{ ...incidentRoute(incident, route), open: route.open }}>Show all of it</Link>
        </p>
      ))}
      {cutOff.length > MAX_OUTCOMES && <p>So did {cutOff.length - MAX_OUTCOMES} more.</p>}
    </section>
  );
}

export function Notices({ route, frame }: Props) {
  const { postMortem } = useContext(DataSourceContext);
  const start = timeOf(frame.startMs);
  const isBeforeHistory = Math.min(route.at ?? Infinity, route.to ?? Infinity) < frame.startMs;
  const warnings = [
    frame.braked && "The brake is on: many nodes are suspected at once, so verdicts on matches wait.",
    frame.cut && `This period holds too much to show at once, so it starts at ${start}. Choose a shorter one.`,
    isBeforeHistory && !frame.cut && `That time is before the history that is kept, which starts at ${start}.`,
  ];
  return (
    <>
      {!postMortem && !followsPresent(route) && <Paused route={route} frame={frame} />}
      <Afterwards route={route} frame={frame} />
      {frame.shadow && (
        <p class="notice" data-tone="Allocated">
          <strong>Shadow mode:</strong> this is what Agones did. Matchyard suspects and ends nothing here;{" "}
          {postMortem ? <code>matchyard report</code> : <Link to={toView(route, "what-if")}>a what-if</Link>} shows what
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
