import { useContext } from "preact/hooks";
import type { QueryResult } from "../../../shared/console/contract.ts";
import {
  Badge,
  Card,
  Empty,
  FleetBadge,
  Link,
  NodeLink,
  Pager,
  QueryStatus,
  ServerLink,
  Table,
} from "./components.tsx";
import { DataSourceContext } from "./data-source.ts";
import { counted, fleetQuery, fullName, shortTime, timeOf } from "./format.ts";
import { type Route, timeSelectionOf, toView, withDetail } from "./route.ts";
import { useQuery } from "./use-query.ts";

const LABEL = /^[\w./-]+=[\w.-]+$/;
const EXAMPLES = ["node:node-1", "fleet:arena", "mode=ranked", "key:match-42", "state:Deleted"];

function OtherMatches({
  route,
  answer: { nodes, fleets, forwarded },
}: {
  route: Route;
  answer: QueryResult<"search">;
}) {
  if (nodes.length + fleets.length + forwarded.length === 0) return null;
  return (
    <ul class="chips" aria-label="Other matches">
      {nodes.map(({ name, condition }) => (
        <li key={`node ${name}`}>
          <span class="quiet">Node</span> <Link to={withDetail(route, `node/${name}`)}>{name}</Link>{" "}
          {condition === undefined && <Badge phase="Not registered" />}
        </li>
      ))}
      {fleets.map((fleet) => (
        <li key={`fleet ${fullName(fleet)}`}>
          <span class="quiet">Fleet</span>{" "}
          <Link to={toView(route, "timeline", { q: fleetQuery(fleet) })}>{fullName(fleet)}</Link>{" "}
          <FleetBadge phase={fleet.phase} />
        </li>
      ))}
      {forwarded.map(({ key, cluster, timeMs }) => (
        <li key={`${key} ${timeMs}`}>
          <span class="quiet">Key</span> <code>{key}</code> went to cluster {cluster} at {timeOf(timeMs)}
        </li>
      ))}
    </ul>
  );
}

export function Search({ route, frame }: { route: Route; frame: QueryResult<"frame"> }) {
  const { postMortem } = useContext(DataSourceContext);
  const state = useQuery("search", { ...timeSelectionOf(route), q: route.q, page: route.page });
  if (!state.answer) return <QueryStatus state={state} />;
  const { servers, period } = state.answer;
  return (
    <div class="stack" aria-busy={state.stale}>
      <p class="quiet">
        Searching since {timeOf(frame.startMs)}, deleted servers included.{" "}
        {frame.older && !frame.cut && !postMortem && (
          <Link to={{ ...route, from: 0, to: undefined, span: undefined }}>Search all history.</Link>
        )}{" "}
        Narrow it with terms such as
        {EXAMPLES.map((example) => (
          <kbd key={example}>{example}</kbd>
        ))}
      </p>
      {LABEL.test(route.q ?? "") && (
        <Link to={toView(route, "matches", { labels: route.q })}>Find the matches that had this label</Link>
      )}
      <OtherMatches route={route} answer={state.answer} />
      <Card title={counted(servers.total, "server")} aside={<Pager list={servers} what="servers" route={route} />}>
        {servers.total === 0 ? (
          <Empty>No server matches.</Empty>
        ) : (
          <Table headings={["Server", "State", "Fleet", "Node", "Ended", "Found by"]}>
            {servers.items.map((server) => (
              <tr key={server.id}>
                <td>
                  <ServerLink route={route} server={server} />
                </td>
                <td>
                  <Badge phase={server.phase} /> {server.suspicion && <Badge phase="Suspected" />}
                </td>
                <td>{server.fleet}</td>
                <td>
                  <NodeLink route={route} node={server.node} />
                </td>
                <td>{server.ending && `${shortTime(server.ending.timeMs, period.atMs)}, ${server.ending.reason}`}</td>
                <td class="wrap">{server.matched.join(", ")}</td>
              </tr>
            ))}
          </Table>
        )}
      </Card>
    </div>
  );
}
