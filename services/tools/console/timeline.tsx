import { Fragment } from "preact";
import type { Period } from "../../../shared/console/contract.ts";
import { number, ticksIn } from "./format.ts";
import { LaneRow, MARK_NAMES, moveFocus } from "./lane.tsx";
import { Empty, Link, Pager, Waiting } from "./parts.tsx";
import { percentOf } from "./periods.ts";
import { adjust, LONGEST_TEXT, type Place, whenOf } from "./place.ts";
import { useAnswer } from "./use-answer.ts";

const Legend = () => (
  <ul class="legend" aria-label="Legend">
    {(["address", "read", "suspected", "cleared", "verdict", "failure"] as const).map((kind) => (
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

export function Timeline({ place }: { place: Place }) {
  const { q, node, page } = place;
  const state = useAnswer("timeline", { ...whenOf(place), q, node, page });
  if (!state.answer) return <Waiting state={state} />;
  const { period, cluster, groups } = state.answer;
  const ofOneNode = node === undefined ? undefined : groups.items[0]?.servers;
  return (
    <section class="card timeline" aria-label="Timeline" aria-busy={state.stale}>
      <header>
        <input
          type="search"
          aria-label="Filter lanes"
          placeholder="Filter lanes"
          maxLength={LONGEST_TEXT}
          value={q ?? ""}
          onInput={({ currentTarget }) => adjust({ ...place, q: currentTarget.value || undefined, page: undefined })}
        />
        {node !== undefined && <Link to={{ ...place, node: undefined, page: undefined }}>Show every node</Link>}
        <Legend />
        <Pager list={ofOneNode ?? groups} what={ofOneNode ? "servers" : "nodes"} place={place} />
      </header>
      <Ruler period={period} />
      <ul class="lanes" onKeyDown={moveFocus}>
        {cluster.marks.length + cluster.bars.length > 0 && (
          <LaneRow lane={cluster} of="cluster" period={period} place={place} />
        )}
        {groups.items.map(({ node, servers }) => (
          <Fragment key={node.id}>
            <LaneRow lane={node} of="node" period={period} place={place} />
            {servers.items.map((lane) => (
              <LaneRow key={lane.id} lane={lane} of="server" period={period} place={place} />
            ))}
            {!ofOneNode && servers.total > servers.size && (
              <li class="more">
                <Link to={{ ...place, node: node.name, page: undefined }}>
                  All {number(servers.total)} servers on {node.name}
                </Link>
              </li>
            )}
          </Fragment>
        ))}
      </ul>
      {groups.total === 0 && (
        <Empty>{q || node ? "No lane in this period matches." : "This period has no node or server."}</Empty>
      )}
    </section>
  );
}
