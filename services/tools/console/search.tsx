import { useContext } from "preact/hooks";
import type { QueryResult } from "../../../shared/console/contract.ts";
import { counted, fleetQuery, fullName, shortTime, timeOf } from "./format.ts";
import {
  Badge,
  Card,
  Empty,
  FleetBadge,
  Link,
  NodeLink,
  opening,
  Pager,
  ServerLink,
  Table,
  Waiting,
} from "./parts.tsx";
import { inView, type Place, whenOf } from "./place.ts";
import { SourceContext } from "./source.ts";
import { useAnswer } from "./use-answer.ts";

const EXAMPLES = ["node:node-1", "fleet:arena", "mode=ranked", "key:match-42", "state:Deleted"];

function Others({ place, answer: { nodes, fleets, forwarded } }: { place: Place; answer: QueryResult<"search"> }) {
  if (nodes.length + fleets.length + forwarded.length === 0) return null;
  return (
    <ul class="chips" aria-label="Other matches">
      {nodes.map(({ name, condition }) => (
        <li key={`node ${name}`}>
          <span class="quiet">Node</span> <Link to={opening(place, `node/${name}`)}>{name}</Link>{" "}
          {condition === undefined && <Badge phase="Not registered" />}
        </li>
      ))}
      {fleets.map((fleet) => (
        <li key={`fleet ${fullName(fleet)}`}>
          <span class="quiet">Fleet</span>{" "}
          <Link to={inView(place, "timeline", { q: fleetQuery(fleet) })}>{fullName(fleet)}</Link>{" "}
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

export function Search({ place, frame }: { place: Place; frame: QueryResult<"frame"> }) {
  const { postMortem } = useContext(SourceContext);
  const state = useAnswer("search", { ...whenOf(place), q: place.q, page: place.page });
  if (!state.answer) return <Waiting state={state} />;
  const { servers, period } = state.answer;
  return (
    <div class="stack" aria-busy={state.stale}>
      <p class="quiet">
        Searching since {timeOf(frame.startMs)}, deleted servers included.{" "}
        {frame.older && !frame.cut && !postMortem && (
          <Link to={{ ...place, from: 0, to: undefined, span: undefined }}>Search all history.</Link>
        )}{" "}
        Narrow it with terms such as
        {EXAMPLES.map((example) => (
          <kbd key={example}>{example}</kbd>
        ))}
      </p>
      <Others place={place} answer={state.answer} />
      <Card title={counted(servers.total, "server")} aside={<Pager list={servers} what="servers" place={place} />}>
        {servers.total === 0 ? (
          <Empty>No server matches.</Empty>
        ) : (
          <Table headings={["Server", "State", "Fleet", "Node", "Ended", "Found by"]}>
            {servers.items.map((server) => (
              <tr key={server.id}>
                <td>
                  <ServerLink place={place} server={server} />
                </td>
                <td>
                  <Badge phase={server.phase} /> {server.suspicion && <Badge phase="Suspected" />}
                </td>
                <td>{server.fleet}</td>
                <td>
                  <NodeLink place={place} node={server.node} />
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
