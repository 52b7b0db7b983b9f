import type { Incident, QueryResult } from "../../../shared/console/contract.ts";
import { counted, duration, number, shortTime } from "./format.ts";
import { Card, Empty, Link, Table } from "./parts.tsx";
import { around } from "./periods.ts";
import type { Place } from "./place.ts";

const SHOWN = 8;

export const placeOf = (incident: Incident, { set }: Place): Place => ({
  view: "timeline",
  ...around(incident),
  node: incident.node || undefined,
  set,
});

export function Outcome({ incident: { open, ended, matchesEnded } }: { incident: Incident }) {
  const lost = matchesEnded > 0 ? counted(matchesEnded, "match", "matches") : counted(ended, "idle server");
  return (
    <>
      {ended > 0 && (
        <span class="badge" data-tone="bad">
          {lost} ended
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

export function Incidents({ place, frame: { incidents, period } }: { place: Place; frame: QueryResult<"frame"> }) {
  const more = incidents.length > SHOWN && <span class="quiet">The latest {SHOWN}; the slider marks the others</span>;
  return (
    <Card title="Incidents in this period" aside={more}>
      {incidents.length === 0 ? (
        <Empty>No node migration was suspected or confirmed.</Empty>
      ) : (
        <Table headings={["Node", "Began", "Lasted", "#Servers", "Outcome"]}>
          {incidents.slice(0, SHOWN).map((incident) => (
            <tr
              key={`${incident.node} ${incident.fromMs}`}
              class={incident.fromMs > period.atMs ? "to-come" : undefined}
            >
              <td>
                <Link to={placeOf(incident, place)}>{incident.node || "No node"}</Link>
              </td>
              <td>{shortTime(incident.fromMs, period.atMs)}</td>
              <td>{duration(incident.toMs - incident.fromMs)}</td>
              <td class="number">{number(Math.max(incident.suspected, incident.ended))}</td>
              <td>
                <Outcome incident={incident} />
              </td>
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}
