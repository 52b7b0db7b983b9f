import type { QueryResult } from "../../../shared/console/contract.ts";
import { describeMissed } from "../../../shared/console/demand-text.ts";
import { duration } from "../../../shared/console/duration.ts";
import { fleetLaneIdOf } from "../../../shared/console/history.ts";
import {
  Addresses,
  Badge,
  Card,
  Deadline,
  Empty,
  FleetBadge,
  Link,
  NodeLink,
  Pager,
  QueryStatus,
  RolloutBadge,
  ServerLink,
  Table,
} from "./components.tsx";
import { Shortages, ShortBadge, UncountedNote } from "./demand.tsx";
import { FailedRollouts } from "./failed-rollouts.tsx";
import { FleetChart } from "./fleet-chart.tsx";
import { asSentence, fleetQuery, formatNumber, fullName } from "./format.ts";
import { Incidents } from "./incidents.tsx";
import { matchTimesOf } from "./match-filters.tsx";
import { selectPeriod } from "./periods.ts";
import { navigate, type Route, timeSelectionOf, toView, withDetail } from "./route.ts";
import { useQuery } from "./use-query.ts";

type Props = { route: Route; answer: QueryResult<"overview"> };

function Totals({ route, answer: { totals, period } }: Props) {
  const cutShort = toView(route, "matches", { outcome: "CutShort", ...matchTimesOf(route, period) });
  const tiles = [
    ["Ready", totals.ready, "Ready"],
    ["Allocated", totals.allocated, "Allocated"],
    ["Servers", totals.servers],
    ["Nodes", totals.nodes],
    ["Under suspicion", totals.suspected, totals.suspected > 0 ? "warn" : undefined],
    ["Matches cut short", totals.matchesEnded, totals.matchesEnded > 0 ? "bad" : undefined, cutShort],
  ] as const;
  return (
    <dl class="tiles">
      {tiles.map(([name, count, tone, to]) => (
        <div key={name} data-tone={tone}>
          <dt>{to && count > 0 ? <Link to={to}>{name}</Link> : name}</dt>
          <dd>{formatNumber(count)}</dd>
        </div>
      ))}
    </dl>
  );
}

function Suspects({ route, answer: { suspects, totals, period } }: Props) {
  const more = totals.suspected > suspects.length && (
    <Link to={toView(route, "timeline")}>All {formatNumber(totals.suspected)} on the timeline</Link>
  );
  return (
    <Card title="Under suspicion" aside={more}>
      {suspects.length === 0 ? (
        <Empty>Nothing is under suspicion.</Empty>
      ) : (
        <Table headings={["Server", "State", "Node", "Address", "Deadline"]}>
          {suspects.map((server) => (
            <tr key={server.id}>
              <td>
                <ServerLink route={route} server={server} />
              </td>
              <td>
                <Badge phase={server.phase} />
              </td>
              <td>
                <NodeLink route={route} node={server.node} />
              </td>
              <td>{server.suspicion?.kind}</td>
              <td>{server.suspicion && <Deadline deadlineMs={server.suspicion.deadlineMs} atMs={period.atMs} />}</td>
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}

function Fleets({ route, answer: { fleets, period, uncounted } }: Props) {
  const zoom = (fromMs: number, toMs: number) => navigate({ ...route, ...selectPeriod(fromMs, toMs) });
  return (
    <Card title="Fleets" aside={<Pager list={fleets} what="fleets" route={route} field="fleetPage" />}>
      {fleets.total === 0 && (
        <Empty>
          There is no fleet in this period. <code>matchyard apply -f FILE</code> makes one.
        </Empty>
      )}
      {fleets.total > 0 && <UncountedNote uncounted={uncounted} />}
      <div class="fleets">
        {fleets.items.map((fleet) => (
          <article key={fullName(fleet)}>
            <header>
              <h3>
                <Link to={toView(route, "search", { q: fleetQuery(fleet) })}>{fullName(fleet)}</Link>{" "}
                <FleetBadge phase={fleet.phase} /> <ShortBadge demand={fleet.demand} />{" "}
                {fleet.rollout && fleet.rollout.phase !== "Complete" && (
                  <Link to={toView(route, "rollouts", { fleet: fleet.name, namespace: fleet.namespace })}>
                    <RolloutBadge rollout={fleet.rollout} />
                  </Link>
                )}
              </h3>
              <span class="key" data-tone="Ready">
                <b>{formatNumber(fleet.ready)}</b> Ready
              </span>
              <span class="key" data-tone="Allocated">
                <b>{formatNumber(fleet.allocated)}</b> Allocated
              </span>
              {fleet.desired !== null && (
                <span class="key dashed">
                  <b>{formatNumber(fleet.desired)}</b> desired
                </span>
              )}
              {fleet.missedSeries.length > 0 && (
                <span class="key column" data-tone="bad">
                  <b>{formatNumber(fleet.demand?.missed ?? 0)}</b> missed
                </span>
              )}
            </header>
            <FleetChart fleet={fleet} period={period} onZoom={zoom} />
            {fleet.demand && (
              <p class="missed-requests">
                {fleet.demand.missed > 0 ? (
                  <Link to={withDetail(route, fleetLaneIdOf(fleet))}>{asSentence(describeMissed(fleet.demand))}</Link>
                ) : (
                  <span class="quiet">{asSentence(describeMissed(fleet.demand))}</span>
                )}
              </p>
            )}
          </article>
        ))}
      </div>
    </Card>
  );
}

const Nodes = ({ route, answer: { nodes } }: Props) => (
  <Card title="Nodes" aside={<Pager list={nodes} what="nodes" route={route} field="nodePage" />}>
    {nodes.total === 0 ? (
      <Empty>No node is registered.</Empty>
    ) : (
      <Table headings={["Node", "Condition", "Addresses", "#Ready", "#Allocated", "#Suspected"]}>
        {nodes.items.map((node) => (
          <tr key={node.name}>
            <td>
              <Link to={withDetail(route, `node/${node.name}`)}>{node.name}</Link>
            </td>
            <td>
              <span class="badge" data-tone={node.condition === "Ready" ? "good" : "warn"}>
                {node.condition}
              </span>
            </td>
            <td>
              <Addresses addresses={node.addresses.filter(({ type }) => type !== "Hostname")} />
            </td>
            <td class="number">{formatNumber(node.ready)}</td>
            <td class="number">{formatNumber(node.allocated)}</td>
            <td class={node.suspected > 0 ? "number deadline" : "number quiet"}>
              <strong>{formatNumber(node.suspected)}</strong>
            </td>
          </tr>
        ))}
      </Table>
    )}
  </Card>
);

const Servers = ({ route, answer: { servers, period } }: Props) => (
  <Card title="Servers" aside={<Pager list={servers} what="servers" route={route} />}>
    {servers.total === 0 ? (
      <Empty>There is no server at this moment.</Empty>
    ) : (
      <Table headings={["Server", "State", "For", "Node", "Address"]}>
        {servers.items.map((server) => (
          <tr key={server.id}>
            <td>
              <ServerLink route={route} server={server} />
            </td>
            <td>
              <Badge phase={server.phase} />
            </td>
            <td>{duration(period.atMs - (server.sinceMs ?? period.atMs))}</td>
            <td>
              <NodeLink route={route} node={server.node} />
            </td>
            <td>
              <code>{server.address}</code>
            </td>
          </tr>
        ))}
      </Table>
    )}
  </Card>
);

export function Overview({ route, frame }: { route: Route; frame: QueryResult<"frame"> }) {
  const { page, fleetPage, nodePage } = route;
  const state = useQuery("overview", { ...timeSelectionOf(route), page, fleetPage, nodePage });
  if (!state.answer) return <QueryStatus state={state} />;
  const props = { route, answer: state.answer };
  return (
    <div class="stack" aria-busy={state.stale}>
      <Totals {...props} />
      <div class="pair">
        <Suspects {...props} />
        <Incidents route={route} frame={frame} />
      </div>
      <FailedRollouts route={route} frame={frame} />
      <Shortages {...props} />
      <Fleets {...props} />
      <div class="pair">
        <Nodes {...props} />
        <Servers {...props} />
      </div>
    </div>
  );
}
