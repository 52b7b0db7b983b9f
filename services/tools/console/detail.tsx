import { useEffect, useRef } from "preact/hooks";
import type { Period, QueryResult } from "../../../shared/console/contract.ts";
import { CLUSTER_LANE, within } from "../../../shared/console/history.ts";
import { escapeControls } from "../../../shared/support/terminal.ts";
import { Evidence, Fact } from "./evidence.tsx";
import { counted, shortTime } from "./format.ts";
import { Addresses, Badge, Deadline, Empty, Link, NodeLink, Waiting } from "./parts.tsx";
import { between, pinned } from "./periods.ts";
import { go, inView, type Place, whenOf } from "./place.ts";
import { useAnswer } from "./use-answer.ts";

type Props = { place: Place; answer: QueryResult<"detail"> };

const ROOM_MS = 120_000;

const atMoment = (place: Place, period: Period, timeMs: number): Place =>
  within(period, timeMs)
    ? pinned(place, period, timeMs)
    : { ...place, ...between(timeMs - ROOM_MS, timeMs + ROOM_MS, timeMs) };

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

function Standing({ place, answer: { server, node, period } }: Props) {
  if (!server) {
    return node ? (
      <dl class="facts">
        <Fact name="Condition">{node.condition ?? "Not registered at this moment"}</Fact>
        <Fact name="Addresses">
          <Addresses addresses={node.addresses} />
        </Fact>
        <Fact name="Servers">
          <Link to={inView(place, "timeline", { node: node.name })}>On the timeline</Link>
        </Fact>
      </dl>
    ) : null;
  }
  const { phase, sinceMs, suspicion, ending, namespace, fleet, address, keys } = server;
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
          {ending.match && ", with a match on"}
          {ending.message && `: ${ending.message}`}
        </Fact>
      )}
      <Fact name="Namespace">{namespace}</Fact>
      {fleet && <Fact name="Fleet">{fleet}</Fact>}
      {server.node && (
        <Fact name="Node">
          <NodeLink place={place} node={server.node} /> <code>{address}</code>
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

const Story = ({ place, answer: { story, omitted, period } }: Props) => (
  <section aria-label="Story">
    <h3>Story {omitted > 0 && <span class="quiet">without {counted(omitted, "line")} far from this moment</span>}</h3>
    <ol class="story">
      {story.map(({ id, timeMs, kind, text }) => (
        <li key={id ?? `${timeMs} ${text}`} class={timeMs > period.atMs ? "to-come" : undefined}>
          <span class="quiet">{shortTime(timeMs, period.atMs)}</span>
          <i class="mark" data-kind={kind} />
          {id === undefined ? <span>{text}</span> : <Link to={{ ...place, mark: id }}>{text}</Link>}
        </li>
      ))}
    </ol>
  </section>
);

function Body({ place, answer }: Props) {
  const { found, selected, server, period } = answer;
  if (!found) return <Empty>This period's history has nothing of that name. Try a longer period.</Empty>;
  const lastMs = server?.ending?.timeMs ?? period.atMs;
  const lane = inView(within(period, lastMs) ? place : atMoment(place, period, lastMs), "timeline");
  return (
    <>
      {selected && (
        <Evidence mark={selected} backMs={answer.backMs}>
          <Link to={atMoment(place, period, selected.timeMs)}>Move the slider to this moment</Link>
        </Evidence>
      )}
      <Standing place={place} answer={answer} />
      {server && place.view !== "timeline" && (
        <Link to={{ ...lane, q: `server:${server.name}`, open: server.id }}>Show on the timeline</Link>
      )}
      <Story place={place} answer={answer} />
      <Pairs title="Labels" pairs={server?.labels ?? []} />
      <Pairs title="Annotations" pairs={server?.annotations ?? []} />
    </>
  );
}

/** Takes the keyboard's focus when it opens, and gives it back when it closes. */
export function Detail({ place, open }: { place: Place; open: string }) {
  const state = useAnswer("detail", { ...whenOf(place), open, mark: place.mark });
  const panel = useRef<HTMLElement>(null);
  const opener = useRef<Element>(null);
  const close = () => {
    go({ ...place, open: undefined, mark: undefined });
    if (opener.current instanceof HTMLElement) opener.current.focus();
  };
  useEffect(() => {
    const onKeyDown = ({ key }: KeyboardEvent) => key === "Escape" && close();
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  });
  const subject = `${open} ${place.mark}`;
  useEffect(() => {
    if (!subject || !panel.current) return;
    if (!panel.current.contains(document.activeElement)) opener.current = document.activeElement;
    panel.current.focus({ preventScroll: true });
    panel.current.scrollTo(0, 0);
  }, [subject]);

  const [kind, ...path] = open.split("/");
  const name = open === CLUSTER_LANE ? "Policy and brake" : path[kind === "gs" ? 1 : 0];
  return (
    <aside class="detail" ref={panel} tabIndex={-1} aria-label="Details" aria-busy={state.stale}>
      <header>
        <h2>{escapeControls(name ?? open)}</h2>
        <button type="button" aria-label="Close" title="Close (Esc)" onClick={close}>
          ×
        </button>
      </header>
      {state.answer ? <Body place={place} answer={state.answer} /> : <Waiting state={state} />}
    </aside>
  );
}
