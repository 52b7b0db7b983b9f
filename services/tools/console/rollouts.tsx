import type { QueryResult, RolloutView } from "../../../shared/console/contract.ts";
import { OddsFacts } from "./canary.tsx";
import { Card, Empty, Link, Pager, QueryStatus, RolloutBadge, Table } from "./components.tsx";
import { FailedRollouts } from "./failed-rollouts.tsx";
import { asSentence, formatNumber, fullName, shortTime } from "./format.ts";
import { type Route, timeSelectionOf, toView, withDetail } from "./route.ts";
import { useQuery } from "./use-query.ts";

type Props = { route: Route; fleet: QueryResult<"rollouts">["fleets"]["items"][number]; atMs: number };

function Revisions({ rollout: { revisions, canary, phase } }: { rollout: RolloutView }) {
  const hasServers = phase !== "Complete";
  const roles = { current: "current", stable: hasServers ? "stable" : "previous", old: "old" };
  const headings = [
    ...["Revision", "Image", "#Share"],
    ...(hasServers ? ["#Ready", "#Allocated"] : []),
    ...(canary ? ["#Running", "#Finished", "#Lost", "#Not counted"] : []),
  ];
  const cell = (count: number | undefined, isBad = false) => (
    <td class={isBad && count ? "number lost" : "number"}>{count !== undefined && formatNumber(count)}</td>
  );
  return (
    <Table headings={headings}>
      {revisions.map(({ revision, role, images, changeCause, percent, servers, matches }) => (
        <tr key={revision}>
          <td>
            <strong>{revision}</strong> <span class="quiet">{roles[role]}</span>
          </td>
          <td class="wrap wide">
            <code>{images.join(", ")}</code>
            {changeCause && <p class="quiet">{changeCause}</p>}
          </td>
          <td class="number">{percent !== undefined && `${formatNumber(percent)}%`}</td>
          {hasServers && [cell(servers?.ready), cell(servers?.allocated)]}
          {canary && [
            cell(matches?.running),
            cell(matches?.finished),
            cell(matches?.lost, true),
            cell(matches?.excluded),
          ]}
        </tr>
      ))}
    </Table>
  );
}

/** The verdict, or else what the rollout is waiting for. A rollback's message would only repeat its verdict. */
function Progress({ route, fleet: { id, rollout, verdictMark }, atMs }: Props) {
  const { verdict } = rollout.canary ?? {};
  const isRolledBack = verdict?.is === "RolledBack";
  return (
    <>
      {verdict && (
        <p class="notice" data-tone={isRolledBack ? "bad" : "good"}>
          <strong>
            {isRolledBack ? "Rolled back" : "Promoted"} at {shortTime(verdict.timeMs, atMs)}:
          </strong>{" "}
          {verdict.message}. {verdictMark && <Link to={withDetail(route, id, verdictMark)}>Show the evidence</Link>}
        </p>
      )}
      {rollout.message && !isRolledBack && (
        <p class="notice" data-tone={rollout.phase === "Failed" ? "bad" : "Allocated"}>
          {asSentence(rollout.message)}
        </p>
      )}
    </>
  );
}

function Rollout(props: Props) {
  const { route, fleet, atMs } = props;
  const { id, name, namespace, rollout, asOfMs } = fleet;
  const links = (
    <>
      <RolloutBadge rollout={rollout} />
      <span class="links">
        <span class="quiet">as of {shortTime(asOfMs, atMs)}</span>
        <Link to={withDetail(route, id)}>Story</Link>
        <Link to={toView(route, "matches", { fleet: name, namespace })}>Its matches</Link>
      </span>
    </>
  );
  return (
    <Card title={fullName(fleet)} aside={links}>
      <Progress {...props} />
      {rollout.revisions.length > 0 ? (
        <Revisions rollout={rollout} />
      ) : (
        <Empty>The log has no revision of this fleet.</Empty>
      )}
      {rollout.canary?.verdict && <p class="footnote">The matches are counted up to the verdict.</p>}
      {rollout.canary && (
        <dl class="odds">
          <OddsFacts canary={rollout.canary} />
        </dl>
      )}
    </Card>
  );
}

export function Rollouts({ route, frame }: { route: Route; frame: QueryResult<"frame"> }) {
  const { fleet, namespace, page } = route;
  const state = useQuery("rollouts", { ...timeSelectionOf(route), fleet, namespace, page });
  if (!state.answer) return <QueryStatus state={state} />;
  const { fleets, period } = state.answer;
  const isNarrowed = (fleet ?? namespace) !== undefined;
  return (
    <div class="stack rollouts" aria-busy={state.stale}>
      {isNarrowed && <Link to={toView(route, "rollouts")}>Show every fleet</Link>}
      {fleets.total === 0 && <Empty>There is no {isNarrowed && "such "}fleet at this moment.</Empty>}
      {fleets.items.map((item) => (
        <Rollout key={item.id} route={route} fleet={item} atMs={period.atMs} />
      ))}
      <Pager list={fleets} what="fleets" route={route} />
      {!isNarrowed && <FailedRollouts route={route} frame={frame} />}
    </div>
  );
}
