import { Fragment } from "preact";
import type { Period } from "../../../shared/console/contract.ts";
import { Empty, Link, Pager, QueryStatus } from "./components.tsx";
import { formatNumber, ticksIn } from "./format.ts";
import { LaneRow, MARK_NAMES, moveFocus } from "./lane.tsx";
import { percentOf } from "./periods.ts";
import { MAX_TEXT_LENGTH, type Route, replaceRoute, timeSelectionOf, toView } from "./route.ts";
import { useQuery } from "./use-query.ts";

const Legend = () => (
  <ul class="legend" aria-label="Legend">
    {(["address", "read", "suspected", "cleared", "verdict", "failure", "stopped", "rollout"] as const).map((kind) => (
      <li key={kind}>
        <i class="mark" data-kind={kind} /> {MARK_NAMES[kind]}
      </li>
    ))}
    <li>
      <i class="grace" /> Grace period
    </li>
    <li>
      <i class="grace unused" /> Unused
    </li>
  </ul>
);

const Ruler = ({ period }: { period: Period }) => (
  <div class="ruler" aria-hidden="true">
    <div class="track">
      {ticksIn(period.fromMs, period.toMs, 8).map(({ timeMs, text }) => (
        <span key={timeMs} style={{ left: percentOf(period, timeMs) }}>
          {text}
        </span>
      ))}
    </div>
  </div>
);

export function Timeline({ route }: { route: Route }) {
  const { q, node, page } = route;
  const state = useQuery("timeline", { ...timeSelectionOf(route), q, node, page });
  if (!state.answer) return <QueryStatus state={state} />;
  const { period, cluster, fleets, groups } = state.answer;
  const serversOfOneNode = node === undefined ? undefined : groups.items[0]?.servers;
  return (
    <section class="card timeline" aria-label="Timeline" aria-busy={state.stale}>
      <header>
        <input
          type="search"
          aria-label="Filter lanes"
          placeholder="Filter lanes"
          maxLength={MAX_TEXT_LENGTH}
          value={q ?? ""}
          onInput={({ currentTarget }) =>
            replaceRoute({ ...route, q: currentTarget.value || undefined, page: undefined })
          }
        />
        {node !== undefined && <Link to={{ ...route, node: undefined, page: undefined }}>Show every node</Link>}
        <Legend />
        <Pager list={serversOfOneNode ?? groups} what={serversOfOneNode ? "servers" : "nodes"} route={route} />
      </header>
      <Ruler period={period} />
      <ul class="lanes" onKeyDown={moveFocus}>
        {cluster.marks.length + cluster.bars.length > 0 && (
          <LaneRow lane={cluster} of="cluster" period={period} route={route} />
        )}
        {fleets.items.map((lane) => (
          <LaneRow key={lane.id} lane={lane} of="fleet" period={period} route={route} />
        ))}
        {fleets.total > fleets.size && (
          <li class="more">
            <Link to={toView(route, "rollouts")}>{formatNumber(fleets.total)} fleets had a rollout</Link>
          </li>
        )}
        {groups.items.map(({ node, servers }) => (
          <Fragment key={node.id}>
            <LaneRow lane={node} of="node" period={period} route={route} />
            {servers.items.map((lane) => (
              <LaneRow key={lane.id} lane={lane} of="server" period={period} route={route} />
            ))}
            {!serversOfOneNode && servers.total > servers.size && (
              <li class="more">
                <Link to={{ ...route, node: node.name, page: undefined }}>
                  All {formatNumber(servers.total)} servers on {node.name}
                </Link>
              </li>
            )}
          </Fragment>
        ))}
      </ul>
      {groups.total + fleets.total === 0 && (
        <Empty>{q || node ? "No lane in this period matches." : "This period has no node or server."}</Empty>
      )}
    </section>
  );
}
