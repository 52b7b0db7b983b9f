// The side panel, which shows one lane: the cluster, a fleet, a node or a server.

import { useEffect, useRef } from "preact/hooks";
import type { NodeRow, QueryResult } from "../../../shared/console/contract.ts";
import { duration } from "../../../shared/console/duration.ts";
import { CLUSTER_LANE, isWithin } from "../../../shared/console/history.ts";
import { escapeControls } from "../../../shared/support/quote.ts";
import {
  Addresses,
  Badge,
  Deadline,
  Empty,
  Fact,
  FleetBadge,
  Link,
  NodeLink,
  OutcomeBadge,
  QueryStatus,
  RolloutBadge,
} from "./components.tsx";
import { Requests } from "./demand.tsx";
import { Evidence } from "./evidence.tsx";
import { causeOf, counted, shortTime } from "./format.ts";
import { atMoment } from "./periods.ts";
import { navigate, type Route, timeSelectionOf, toView } from "./route.ts";
import { useQuery } from "./use-query.ts";

type Props = { route: Route; answer: QueryResult<"detail"> };

const Pairs = ({ title, pairs }: { title: string; pairs: [string, string][] }) =>
  pairs.length === 0 ? null : (
    <section aria-label={title}>
      <h3>
        {title} <span class="quiet">as last seen</span>
      </h3>
      <dl class="pairs">
        {pairs.map(([name, value]) => (
          <Fact key={name} name={name}>
            {value}
          </Fact>
        ))}
      </dl>
    </section>
  );

const NodeFacts = ({ route, node }: { route: Route; node: NodeRow }) => (
  <dl class="facts">
    <Fact name="Condition">{node.condition ?? "Not registered at this moment"}</Fact>
    <Fact name="Addresses">
      <Addresses addresses={node.addresses} />
    </Fact>
    <Fact name="Servers">
      <Link to={toView(route, "timeline", { node: node.name })}>On the timeline</Link>
    </Fact>
  </dl>
);

const FleetFacts = ({ route, fleet }: { route: Route; fleet: NonNullable<Props["answer"]["fleet"]> }) => (
  <dl class="facts">
    <Fact name="Rollout">
      {fleet.rollout && <RolloutBadge rollout={fleet.rollout} />} <FleetBadge phase={fleet.phase} />{" "}
      {route.view !== "rollouts" && (
        <Link to={toView(route, "rollouts", { fleet: fleet.name, namespace: fleet.namespace })}>
          Show its revisions
        </Link>
      )}
    </Fact>
    <Fact name="Namespace">{fleet.namespace}</Fact>
  </dl>
);

/** The fleet, the server, or else the node, as of the moment shown. */
function CurrentFacts({ route, answer: { fleet: openFleet, server, node, period } }: Props) {
  if (openFleet) return <FleetFacts route={route} fleet={openFleet} />;
  if (!server) return node ? <NodeFacts route={route} node={node} /> : null;
  const { phase, sinceMs, suspicion, ending, namespace, fleet, address, keys, lastMatch } = server;
  return (
    <dl class="facts">
      <Fact name="State">
        <Badge phase={phase} /> {sinceMs !== undefined && `since ${shortTime(sinceMs, period.atMs)}`}
      </Fact>
      {suspicion && (
        <Fact name="Suspected">
          Address {suspicion.kind}; deadline <Deadline deadlineMs={suspicion.deadlineMs} atMs={period.atMs} />
        </Fact>
      )}
      {ending && (
        <Fact name="Ended">
          {ending.reason}
          {ending.message && `: ${ending.message}`}
        </Fact>
      )}
      {lastMatch && (
        <Fact name="Last match">
          <OutcomeBadge outcome={lastMatch.outcome} /> after {duration(lastMatch.endedMs - lastMatch.startedMs)}
          {lastMatch.revision !== undefined && ` on revision ${lastMatch.revision}`}: {causeOf(lastMatch)}
        </Fact>
      )}
      <Fact name="Namespace">{namespace}</Fact>
      {fleet && (
        <Fact name="Fleet">
          <Link to={toView(route, "rollouts", { fleet, namespace })}>{fleet}</Link>
        </Fact>
      )}
      {server.node && (
        <Fact name="Node">
          <NodeLink route={route} node={server.node} /> <code>{address}</code>
        </Fact>
      )}
      {keys.length > 0 && (
        <Fact name="Allocation keys">
          <code>{keys.join(", ")}</code>
        </Fact>
      )}
    </dl>
  );
}

const EventList = ({ route, answer: { story, omitted, period } }: Props) => (
  <section aria-label="Story">
    <h3>Story {omitted > 0 && <span class="quiet">without {counted(omitted, "line")} far from this moment</span>}</h3>
    <ol class="event-list">
      {story.map(({ id, timeMs, kind, text }) => (
        <li key={id ?? `${timeMs} ${text}`} class={timeMs > period.atMs ? "to-come" : undefined}>
          <span class="quiet">{shortTime(timeMs, period.atMs)}</span>
          <i class="mark" data-kind={kind} />
          {id === undefined ? <span>{text}</span> : <Link to={{ ...route, mark: id }}>{text}</Link>}
        </li>
      ))}
    </ol>
  </section>
);

function PanelBody({ route, answer }: Props) {
  const { found, selected, server, period } = answer;
  if (!found) return <Empty>This period's history has nothing of that name. Try a longer period.</Empty>;
  const lastMs = server?.ending?.timeMs ?? period.atMs;
  const timelineRoute = toView(isWithin(period, lastMs) ? route : atMoment(route, period, lastMs), "timeline");
  return (
    <>
      {selected && (
        <Evidence mark={selected} backMs={answer.backMs}>
          <Link to={atMoment(route, period, selected.timeMs)}>Move the slider to this moment</Link>
        </Evidence>
      )}
      <CurrentFacts route={route} answer={answer} />
      <Requests route={route} answer={answer} />
      {server && route.view !== "timeline" && (
        <Link to={{ ...timelineRoute, q: `server:${server.name}`, open: server.id }}>Show on the timeline</Link>
      )}
      <EventList route={route} answer={answer} />
      <Pairs title="Labels" pairs={server?.labels ?? []} />
      <Pairs title="Annotations" pairs={server?.annotations ?? []} />
    </>
  );
}

/** Takes the keyboard's focus when it opens, and gives it back when it closes. */
export function Detail({ route, open }: { route: Route; open: string }) {
  const state = useQuery("detail", { ...timeSelectionOf(route), open, mark: route.mark });
  const panel = useRef<HTMLElement>(null);
  const opener = useRef<Element>(null);
  const close = () => {
    navigate({ ...route, open: undefined, mark: undefined });
    if (opener.current instanceof HTMLElement) opener.current.focus();
  };
  useEffect(() => {
    const onKeyDown = ({ key }: KeyboardEvent) => {
      if (key === "Escape") close();
    };
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  });
  const subject = `${open} ${route.mark}`;
  useEffect(() => {
    if (!subject || !panel.current) return;
    if (!panel.current.contains(document.activeElement)) opener.current = document.activeElement;
    panel.current.focus({ preventScroll: true });
    panel.current.scrollTo(0, 0);
  }, [subject]);

  const [kind, ...path] = open.split("/");
  const name = open === CLUSTER_LANE ? "Policy and brake" : path[kind === "node" ? 0 : 1];
  return (
    <aside class="detail" ref={panel} tabIndex={-1} aria-label="Details" aria-busy={state.stale}>
      <header>
        <h2>{escapeControls(name ?? open)}</h2>
        <button type="button" aria-label="Close" title="Close (Esc)" onClick={close}>
          ×
        </button>
      </header>
      {state.answer ? <PanelBody route={route} answer={state.answer} /> : <QueryStatus state={state} />}
    </aside>
  );
}
