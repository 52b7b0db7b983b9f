// Small pieces that every view uses.
import type { ComponentChildren } from "preact";
import type { FleetPhase, Paged, ServerRow, Topic } from "../../../shared/console/contract.ts";
import type { Address } from "../../../shared/domain/entities.ts";
import { clockOf, dueIn, fullName, number, shortTime } from "./format.ts";
import { go, hrefOf, inView, type Place } from "./place.ts";
import type { Answered } from "./use-answer.ts";

type Children = { children: ComponentChildren };

export const Link = ({ to, children }: { to: Place } & Children) => <a href={hrefOf(to)}>{children}</a>;

export const opening = (place: Place, open: string, mark?: string): Place => ({ ...place, open, mark });

export const Badge = ({ phase }: { phase: string }) => (
  <span class="badge" data-tone={phase}>
    {phase === "NotCreated" ? "Not yet created" : phase}
  </span>
);

export const FleetBadge = ({ phase }: { phase: FleetPhase }) => (phase === "Present" ? null : <Badge phase={phase} />);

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
const asVariables = (headings: string[]) =>
  Object.fromEntries(headings.map((heading, index) => [`--heading-${index + 1}`, `"${heading.replace("#", "")}"`]));

/** A heading that starts with `#` is that of a column of numbers. */
export const Table = ({ headings, children }: { headings: string[] } & Children) => (
  <div class="scroll">
    <table style={asVariables(headings)}>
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
  place: Place;
  field?: "page" | "fleetPage" | "nodePage";
}

export function Pager({ list: { page, size, total, items }, what, place, field = "page" }: PagerProps) {
  if (total <= size) return null;
  const turn = (step: number, label: string, sign: string) => {
    const isEnd = page + step < 0 || (page + step) * size >= total;
    // Not `disabled`, which would take the keyboard's focus away on the last page.
    return (
      <button
        type="button"
        aria-label={`${label} ${what}`}
        aria-disabled={isEnd}
        onClick={() => isEnd || go({ ...place, [field]: page + step })}
      >
        {sign}
      </button>
    );
  };
  return (
    <span class="pager">
      {number(page * size + 1)}–{number(page * size + items.length)} of {number(total)} {what}
      {turn(-1, "Previous", "‹")}
      {turn(1, "Next", "›")}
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

export const NodeLink = ({ place, node }: { place: Place; node: string | undefined }) =>
  node === undefined ? null : <Link to={inView(place, "timeline", { node })}>{node}</Link>;

export const ServerLink = ({ place, server }: { place: Place; server: ServerRow }) => (
  <Link to={opening(place, server.id)}>{fullName(server)}</Link>
);

export const Deadline = ({ deadlineMs, atMs }: { deadlineMs: number; atMs: number }) => (
  <span class="deadline">
    <strong>{dueIn(deadlineMs, atMs)}</strong> <span class="quiet">{shortTime(deadlineMs, atMs)}</span>
  </span>
);

/** What stands in for an answer that has not come, or warns that the one on show is old. */
export function Waiting({ state, doing = "Reading the history" }: { state: Answered<Topic>; doing?: string }) {
  const { answer, progress, trouble } = state;
  if (trouble) {
    return (
      <p class="notice" data-tone={trouble.passing ? "warn" : "bad"} role="alert">
        <strong>{trouble.passing ? "Reconnecting" : "That did not work"}:</strong> {trouble.message}
        {trouble.passing && answer && `. What you see is as of ${clockOf(answer.period.atMs)} UTC.`}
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
