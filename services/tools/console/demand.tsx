// Requests that found no server: a fleet's sums, and the lists of shortages.
import type { DemandSummary, QueryResult, Shortage, Uncounted } from "../../../shared/console/contract.ts";
import {
  describeLength,
  describeMissed,
  describeOutcomes,
  describeUncounted,
  WHY_UNCOUNTED,
} from "../../../shared/console/demand-text.ts";
import { fleetLaneIdOf } from "../../../shared/console/history.ts";
import { Card, Link, Table } from "./components.tsx";
import { asSentence, formatNumber, fullName, shortTime, timeOf } from "./format.ts";
import { selectIncident } from "./periods.ts";
import { type Route, withDetail } from "./route.ts";

export const ShortBadge = ({ demand }: { demand: DemandSummary | undefined }) =>
  demand?.shortages.some(({ ongoing }) => ongoing) ? (
    <span class="badge" data-tone="bad">
      Short of servers
    </span>
  ) : null;

/** Says that the period, or the start of it, has no counts. */
export function UncountedNote({ uncounted }: { uncounted: Uncounted | undefined }) {
  if (!uncounted) return null;
  const { reason, untilMs } = uncounted;
  return (
    <p class="quiet uncounted">
      {untilMs === undefined
        ? describeUncounted(reason)
        : `Requests before ${timeOf(untilMs)} are not counted, because ${WHY_UNCOUNTED[reason]}.`}
    </p>
  );
}

/** The time of its start is a link that zooms in on it. */
function ShortageCells({ route, shortage, atMs }: { route: Route; shortage: Shortage; atMs: number }) {
  const { fromMs, toMs, lengthMs, missed, ongoing } = shortage;
  return (
    <>
      <td>
        <Link to={{ ...route, ...selectIncident({ fromMs, toMs, open: ongoing }) }}>{shortTime(fromMs, atMs)}</Link>
      </td>
      <td>
        {ongoing ? (
          <span class="badge" data-tone="bad">
            Not over
          </span>
        ) : (
          shortTime(toMs, atMs)
        )}
      </td>
      <td>{describeLength(lengthMs)}</td>
      <td class="number">{formatNumber(missed)}</td>
    </>
  );
}

/** It takes no room unless a fleet has been short. */
export function Shortages({ route, answer }: { route: Route; answer: QueryResult<"overview"> }) {
  const { shortages, period } = answer;
  if (shortages.total === 0) return null;
  const more = shortages.total > shortages.size && (
    <span class="quiet">
      The latest {shortages.size} of {formatNumber(shortages.total)}
    </span>
  );
  return (
    <Card title="Shortages in this period" aside={more}>
      <Table headings={["Fleet", "Began", "Ended", "Lasted", "#Missed"]}>
        {shortages.items.map((shortage) => (
          <tr key={`${fullName(shortage)} ${shortage.fromMs}`}>
            <td>
              <Link to={withDetail(route, fleetLaneIdOf(shortage))}>{fullName(shortage)}</Link>
            </td>
            <ShortageCells route={route} shortage={shortage} atMs={period.atMs} />
          </tr>
        ))}
      </Table>
    </Card>
  );
}

/** The whole answer for one fleet, in the side panel. */
export function Requests({ route, answer }: { route: Route; answer: QueryResult<"detail"> }) {
  const { fleet, uncounted, period } = answer;
  if (!fleet) return null;
  const { demand } = fleet;
  return (
    <section class="requests" aria-label="Requests">
      <h3>
        Requests {demand && <span class="quiet">since {shortTime(demand.fromMs, period.atMs)}</span>}{" "}
        <ShortBadge demand={demand} />
      </h3>
      {demand &&
        [asSentence(describeMissed(demand)), ...describeOutcomes(demand)].map((text) => <p key={text}>{text}</p>)}
      <UncountedNote uncounted={uncounted} />
      {demand && demand.shortageCount > 0 && (
        <Table headings={["Began", "Ended", "Lasted", "#Missed"]}>
          {demand.shortages.map((shortage) => (
            <tr key={shortage.fromMs}>
              <ShortageCells route={route} shortage={shortage} atMs={period.atMs} />
            </tr>
          ))}
        </Table>
      )}
      {demand && demand.shortageCount > demand.shortages.length && (
        <p class="quiet">These are the longest {demand.shortages.length}.</p>
      )}
    </section>
  );
}
