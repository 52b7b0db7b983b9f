import { useState } from "preact/hooks";
import type { Period } from "../../../shared/console/contract.ts";
import { Link, OUTCOME_NAMES } from "./components.tsx";
import { timeOf } from "./format.ts";
import { followsPresent, MAX_TEXT_LENGTH, navigate, type Route } from "./route.ts";

const TEXT_FILTERS = [
  ["labels", "Labels", "match=42,mode=ranked"],
  ["fleet", "Fleet", "Any"],
  ["node", "Node", "Any"],
  ["namespace", "Namespace", "Any"],
] as const;

/** Narrows the matches to the period up to the moment shown. */
export const matchTimesOf = (route: Route, { fromMs, atMs }: Period): Pick<Route, "since" | "until"> => ({
  since: fromMs,
  until: followsPresent(route) ? undefined : atMs,
});

/** Typing does not search, since half a selector is an error and a search may read all of retention. */
export function MatchFilters({ route }: { route: Route }) {
  // What is typed belongs to one route, so that a link or the Back button replaces it.
  const [draft, setDraft] = useState<{ base: Route; typed: Partial<Route> }>();
  const typed = draft?.base === route ? draft.typed : {};
  const search = (more: Partial<Route> = {}) => {
    const next = { ...route, ...typed, ...more, continue: undefined };
    for (const [field] of TEXT_FILTERS) next[field] = next[field]?.trim() || undefined;
    navigate(next);
  };
  const onSubmit = (event: Event) => {
    event.preventDefault();
    search();
  };
  return (
    <form class="filters" onSubmit={onSubmit}>
      {TEXT_FILTERS.map(([field, name, placeholder]) => (
        <label key={field}>
          {name}
          <input
            placeholder={placeholder}
            maxLength={MAX_TEXT_LENGTH}
            autoCapitalize="none"
            spellcheck={false}
            value={typed[field] ?? route[field] ?? ""}
            onInput={({ currentTarget }) =>
              setDraft({ base: route, typed: { ...typed, [field]: currentTarget.value } })
            }
          />
        </label>
      ))}
      <label>
        Outcome
        <select
          value={route.outcome ?? ""}
          onChange={({ currentTarget }) => search({ outcome: currentTarget.value || undefined })}
        >
          <option value="">Any</option>
          {Object.entries(OUTCOME_NAMES).map(([outcome, name]) => (
            <option key={outcome} value={outcome}>
              {name}
            </option>
          ))}
        </select>
      </label>
      <button type="submit" class="primary">
        Find
      </button>
    </form>
  );
}

/** Says which times the list covers, and offers the other choice. */
export function MatchTimes({ route, period }: { route: Route; period?: Period }) {
  const { since, until } = route;
  const firstPage = { ...route, continue: undefined };
  if (since === undefined && until === undefined) {
    return (
      <span class="quiet">
        All that are kept.{" "}
        {period && <Link to={{ ...firstPage, ...matchTimesOf(route, period) }}>Only this period</Link>}
      </span>
    );
  }
  return (
    <span class="quiet">
      Those played{since !== undefined && ` from ${timeOf(since)}`}
      {until !== undefined && ` until ${timeOf(until)}`}.{" "}
      <Link to={{ ...firstPage, since: undefined, until: undefined }}>Any time</Link>
    </span>
  );
}
