import type { FailedRollout, QueryResult } from "../../../shared/console/contract.ts";
import { duration } from "../../../shared/console/duration.ts";
import { fleetLaneIdOf } from "../../../shared/console/history.ts";
import { Card, Link, RolloutBadge, Table } from "./components.tsx";
import { fullName, shortTime } from "./format.ts";
import { atMoment } from "./periods.ts";
import { type Route, toView } from "./route.ts";

const MAX_ROWS = 8;

/** It takes no room unless a rollout has failed. */
export function FailedRollouts({
  route,
  frame: { failedRollouts, period },
}: {
  route: Route;
  frame: QueryResult<"frame">;
}) {
  if (failedRollouts.length === 0) return null;
  const routeTo = (failure: FailedRollout): Route => {
    const { name: fleet, namespace, fromMs, toMs = Infinity } = failure;
    const shown = toView(route, "rollouts", { fleet, namespace, open: fleetLaneIdOf(failure) });
    return fromMs <= period.atMs && period.atMs < toMs ? shown : atMoment(shown, period, fromMs);
  };
  const more = failedRollouts.length > MAX_ROWS && (
    <span class="quiet">The latest {MAX_ROWS}; the slider marks the others</span>
  );
  return (
    <Card title="Failed rollouts in this period" aside={more}>
      <Table headings={["Fleet", "Revision", "Failure", "Began", "Lasted"]}>
        {failedRollouts.slice(0, MAX_ROWS).map((failure) => (
          <tr
            key={`${fullName(failure)} ${failure.fromMs}`}
            class={failure.fromMs > period.atMs ? "to-come" : undefined}
          >
            <td>
              <Link to={routeTo(failure)}>{fullName(failure)}</Link>
            </td>
            <td>{failure.revision}</td>
            <td>
              <RolloutBadge rollout={{ phase: "Failed", reason: failure.reason, paused: false }} />
            </td>
            <td>{shortTime(failure.fromMs, period.atMs)}</td>
            <td>{failure.toMs === undefined ? "Ongoing" : duration(failure.toMs - failure.fromMs)}</td>
          </tr>
        ))}
      </Table>
    </Card>
  );
}
