import type { Incident, QueryResult } from "../../../shared/console/contract.ts";
import { duration } from "../../../shared/console/duration.ts";
import { Card, Empty, Link, Table } from "./components.tsx";
import { counted, formatNumber, shortTime } from "./format.ts";
import { selectIncident } from "./periods.ts";
import type { Route } from "./route.ts";

const MAX_ROWS = 8;

export const incidentRoute = (incident: Incident, { set }: Route): Route => ({
  view: "timeline",
  ...selectIncident(incident),
  node: incident.node || undefined,
  set,
});

export function IncidentOutcome({ incident: { open, ended, matchesEnded } }: { incident: Incident }) {
  const lost =
    matchesEnded > 0
      ? `${counted(matchesEnded, "match", "matches")} cut short`
      : `${counted(ended, "idle server")} ended`;
  return (
    <>
      {ended > 0 && (
        <span class="badge" data-tone="bad">
          {lost}
        </span>
      )}{" "}
      {(open || ended === 0) && (
        <span class="badge" data-tone={open ? "warn" : "good"}>
          {open ? "Open" : "No verdict"}
        </span>
      )}
    </>
  );
}

export function Incidents({ route, frame: { incidents, period } }: { route: Route; frame: QueryResult<"frame"> }) {
  const more = incidents.length > MAX_ROWS && (
    <span class="quiet">The latest {MAX_ROWS}; the slider marks the others</span>
  );
  return (
    <Card title="Incidents in this period" aside={more}>
      {incidents.length === 0 ? (
        <Empty>No node migration was suspected or confirmed.</Empty>
      ) : (
        <Table headings={["Node", "Began", "Lasted", "#Servers", "Outcome"]}>
          {incidents.slice(0, MAX_ROWS).map((incident) => (
            <tr
              key={`${incident.node} ${incident.fromMs}`}
              class={incident.fromMs > period.atMs ? "to-come" : undefined}
            >
              <td>
                <Link to={incidentRoute(incident, route)}>{incident.node || "No node"}</Link>
              </td>
              <td>{shortTime(incident.fromMs, period.atMs)}</td>
              <td>{duration(incident.toMs - incident.fromMs)}</td>
              <td class="number">{formatNumber(Math.max(incident.suspected, incident.ended))}</td>
              <td>
                <IncidentOutcome incident={incident} />
              </td>
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}
