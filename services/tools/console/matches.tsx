// The list of matches. It covers all that is kept, whatever the period and the slider.
import { FLEET_LABEL, SET_LABEL } from "../../../shared/agones/names.ts";
import type { Period } from "../../../shared/console/contract.ts";
import { duration } from "../../../shared/console/duration.ts";
import { laneIdOf } from "../../../shared/console/history.ts";
import type { MatchPage, MatchView } from "../../../shared/domain/match-view.ts";
import { escapeControls } from "../../../shared/support/quote.ts";
import { isoTimeOf } from "../../../shared/support/time.ts";
import { Card, Empty, Link, OutcomeBadge, QueryStatus, Table } from "./components.tsx";
import { causeOf, fullName, shortTime } from "./format.ts";
import { MatchFilters, MatchTimes } from "./match-filters.tsx";
import { MARGIN_MS, selectPeriod } from "./periods.ts";
import { atPresent, followsPresent, type Route, withDetail } from "./route.ts";
import { useQuery } from "./use-query.ts";

const PAGE_SIZE = 50;
const MAX_LABELS = 6;

type Props = { route: Route; period?: Period };

/** Opens the match's server. The period moves to the match if it does not hold it. */
function historyOf(match: MatchView, { route, period }: Props): Route {
  const open = withDetail(route, laneIdOf({ ...match, name: match.server }));
  if (match.ended === undefined) return atPresent(open);
  const startedMs = Date.parse(match.started);
  const endedMs = Date.parse(match.ended);
  const isShown = period && period.fromMs <= startedMs && (followsPresent(route) || endedMs <= period.atMs);
  return isShown ? open : { ...open, ...selectPeriod(startedMs - MARGIN_MS, endedMs + MARGIN_MS) };
}

/** The labels that every server of a fleet has are left out. Of too many, the last are kept: those of the allocation. */
function Labels({ labels }: Pick<MatchView, "labels">) {
  const own = Object.entries(labels).filter(([key]) => key !== FLEET_LABEL && key !== SET_LABEL);
  return (
    <>
      {own.slice(-MAX_LABELS).map(([key, value]) => [<code key={key}>{`${escapeControls(key)}=${value}`}</code>, " "])}
      {own.length > MAX_LABELS && <span class="quiet">and {own.length - MAX_LABELS} more</span>}
    </>
  );
}

function MatchRow({ match, ...props }: Props & { match: MatchView }) {
  const { namespace, server, outcome, started, lengthSeconds, fleet, revision, node, labels } = match;
  return (
    <tr>
      <td>
        <Link to={historyOf(match, props)}>{fullName({ namespace, name: server })}</Link>
      </td>
      <td class="cause">
        <OutcomeBadge outcome={outcome} /> {causeOf(match)}
      </td>
      <td>{shortTime(Date.parse(started), props.period?.atMs ?? 0)}</td>
      <td class="number">{duration(lengthSeconds * 1_000)}</td>
      <td>{fleet}</td>
      <td class="number">{revision}</td>
      <td>{node}</td>
      <td class="wrap wide labels">
        <Labels labels={labels} />
      </td>
    </tr>
  );
}

function MatchList({ page, ...props }: Props & { page: MatchPage }) {
  if (page.items.length === 0) {
    return <Empty>No match was found{page.continue && " so far, but older ones remain to be searched"}.</Empty>;
  }
  return (
    <Table headings={["Server", "Outcome", "Started", "#Length", "Fleet", "#Revision", "Node", "Labels"]}>
      {page.items.map((match) => (
        <MatchRow key={`${match.uid} ${match.started}`} match={match} {...props} />
      ))}
    </Table>
  );
}

function PageLinks({ route, next }: { route: Route; next: string | undefined }) {
  if (!route.continue && !next) return null;
  return (
    <footer>
      {route.continue && <Link to={{ ...route, continue: undefined }}>Newest matches</Link>}
      {next && <Link to={{ ...route, continue: next }}>Older matches</Link>}
    </footer>
  );
}

export function Matches(props: Props) {
  const { labels: labelSelector, namespace, fleet, node, outcome, since, until, continue: after } = props.route;
  const times = { since: isoTimeOf(since), until: isoTimeOf(until) };
  const question = { labelSelector, namespace, fleet, node, outcome, ...times, continue: after, limit: PAGE_SIZE };
  const state = useQuery("matches", question);
  // A search may take seconds, and another one's result must not pass for its own meanwhile.
  const page = state.stale ? undefined : state.answer;
  return (
    <div class="stack">
      <Card title="Matches" aside={<MatchTimes {...props} />}>
        <MatchFilters route={props.route} />
        {page ? (
          <MatchList page={page} {...props} />
        ) : (
          <QueryStatus state={{ ...state, answer: undefined }} doing="Searching" />
        )}
        <PageLinks route={props.route} next={page?.continue} />
      </Card>
    </div>
  );
}
