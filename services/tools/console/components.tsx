// Small pieces that every view uses.
import type { ComponentChildren } from "preact";
import type { FleetPhase, Paged, RolloutState, ServerRow } from "../../../shared/console/contract.ts";
import { titleOfReason, toneOfRollout } from "../../../shared/console/rollouts.ts";
import type { Address } from "../../../shared/domain/entities.ts";
import type { MatchOutcome } from "../../../shared/domain/matches.ts";
import type { PageTopic } from "./data-source.ts";
import { clockOf, dueIn, formatNumber, fullName, shortTime } from "./format.ts";
import { hrefOf, navigate, type Route, toView, withDetail } from "./route.ts";
import type { QueryState } from "./use-query.ts";

type Children = { children: ComponentChildren };

export const Link = ({ to, children }: { to: Route } & Children) => <a href={hrefOf(to)}>{children}</a>;

export const Badge = ({ phase }: { phase: string }) => (
  <span class="badge" data-tone={phase}>
    {phase === "NotCreated" ? "Not yet created" : phase}
  </span>
);

export const FleetBadge = ({ phase }: { phase: FleetPhase }) => (phase === "Present" ? null : <Badge phase={phase} />);

export const RolloutBadge = ({ rollout }: { rollout: RolloutState }) => (
  <span class="badge" data-tone={toneOfRollout(rollout)}>
    {titleOfReason(rollout.reason)}
    {rollout.paused && rollout.reason !== "Paused" && ", paused"}
  </span>
);

export const OUTCOME_NAMES: Record<MatchOutcome, string> = {
  Running: "Running",
  Finished: "Finished",
  CutShort: "Cut short",
};
const OUTCOME_TONES: Record<MatchOutcome, string> = { Running: "Allocated", Finished: "good", CutShort: "bad" };

export const OutcomeBadge = ({ outcome }: { outcome: MatchOutcome }) => (
  <span class="badge" data-tone={OUTCOME_TONES[outcome]}>
    {OUTCOME_NAMES[outcome]}
  </span>
);

export const Fact = ({ name, children }: { name: string } & Children) => (
  <div>
    <dt>{name}</dt>
    <dd>{children}</dd>
  </div>
);

export const Empty = ({ children }: Children) => <p class="empty">{children}</p>;

export const Card = ({ title, aside, children }: { title: string; aside?: ComponentChildren } & Children) => (
  <section class="card" aria-label={title}>
    <header>
      <h2>{title}</h2>
      {aside}
    </header>
    {children}
  </section>
);

/** For a narrow screen, where the style sheet puts each heading above its cells. */
const headingVariables = (headings: string[]) =>
  Object.fromEntries(headings.map((heading, index) => [`--heading-${index + 1}`, `"${heading.replace("#", "")}"`]));

/** A heading that starts with `#` is that of a column of numbers. */
export const Table = ({ headings, children }: { headings: string[] } & Children) => (
  <div class="scroll">
    <table style={headingVariables(headings)}>
      <thead>
        <tr>
          {headings.map((heading) => (
            <th key={heading} scope="col" class={heading.startsWith("#") ? "number" : undefined}>
              {heading.replace("#", "")}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  </div>
);

interface PagerProps {
  list: Paged<unknown>;
  what: string;
  route: Route;
  field?: "page" | "fleetPage" | "nodePage";
}

export function Pager({ list: { page, size, total, items }, what, route, field = "page" }: PagerProps) {
  if (total <= size) return null;
  const pageButton = (step: number, label: string, sign: string) => {
    const isEnd = page + step < 0 || (page + step) * size >= total;
    // `disabled` is not used, because it would take the keyboard's focus away on the last page.
    return (
      <button
        type="button"
        aria-label={`${label} ${what}`}
        aria-disabled={isEnd}
        onClick={() => {
          if (!isEnd) navigate({ ...route, [field]: page + step });
        }}
      >
        {sign}
      </button>
    );
  };
  return (
    <span class="pager">
      {formatNumber(page * size + 1)}–{formatNumber(page * size + items.length)} of {formatNumber(total)} {what}
      {pageButton(-1, "Previous", "‹")}
      {pageButton(1, "Next", "›")}
    </span>
  );
}

export const Addresses = ({ addresses, wanted }: { addresses: Address[]; wanted?: string }) => (
  <ul class="addresses">
    {addresses.length === 0 && <li class="quiet">no address</li>}
    {addresses.map(({ type, address }) => (
      <li key={type + address} class={address === wanted ? "found" : undefined}>
        <span class="quiet">{type}</span> <code>{address}</code>
      </li>
    ))}
  </ul>
);

export const NodeLink = ({ route, node }: { route: Route; node: string | undefined }) =>
  node === undefined ? null : <Link to={toView(route, "timeline", { node })}>{node}</Link>;

export const ServerLink = ({ route, server }: { route: Route; server: ServerRow }) => (
  <Link to={withDetail(route, server.id)}>{fullName(server)}</Link>
);

export const Deadline = ({ deadlineMs, atMs }: { deadlineMs: number; atMs: number }) => (
  <span class="deadline">
    <strong>{dueIn(deadlineMs, atMs)}</strong> <span class="quiet">{shortTime(deadlineMs, atMs)}</span>
  </span>
);

/** Stands in for an answer that has not come, or warns that the one on show is old. */
export function QueryStatus({
  state,
  doing = "Reading the history",
}: {
  state: QueryState<PageTopic>;
  doing?: string;
}) {
  const { answer, progress, error } = state;
  if (error) {
    return (
      <p class="notice" data-tone={error.retryable ? "warn" : "bad"} role="alert">
        <strong>{error.retryable ? "Reconnecting" : "That did not work"}:</strong> {error.message}
        {error.retryable &&
          answer &&
          "period" in answer &&
          `. What you see is as of ${clockOf(answer.period.atMs)} UTC.`}
      </p>
    );
  }
  if (answer && progress === undefined) return null;
  return (
    <p class="notice waiting" role="status">
      {doing}… {progress ? <progress value={progress} /> : <progress />}
    </p>
  );
}
