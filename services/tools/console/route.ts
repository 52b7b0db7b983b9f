// All that a view depends on is in the URL's fragment, so that any view can be shared. The token never is.
import { useEffect, useState } from "preact/hooks";

export const VIEWS = ["overview", "timeline", "matches", "rollouts", "what-if", "search"] as const;
export type View = (typeof VIEWS)[number];

const TIME_FIELDS = ["from", "to", "at", "since", "until"] as const;
const NUMBER_FIELDS = ["span", "page", "fleetPage", "nodePage"] as const;
const TEXT_FIELDS = [
  "q",
  "labels",
  "namespace",
  "fleet",
  "node",
  "outcome",
  "continue",
  "open",
  "mark",
  "set",
] as const;

export type TimeSelection = Partial<Record<"from" | "to" | "at" | "span", number>>;
/**
 * `open` is the lane in the side panel, `mark` is the mark selected there, and `set` is a what-if's policy. `since` and
 * `until` narrow the list of matches, which does not follow the period.
 */
export type Route = { view: View } & Partial<
  Record<(typeof TIME_FIELDS | typeof NUMBER_FIELDS)[number], number> & Record<(typeof TEXT_FIELDS)[number], string>
>;

/** Browsers refuse to rewrite the address as often as a dragged slider would. */
const REWRITE_AFTER_MS = 150;
export const MAX_TEXT_LENGTH = 1_000;

/** What cannot be read is left out, as a link may have been cut short on its way. */
function parseRoute(hash: string): Route {
  const [, path, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  const given = new URLSearchParams(query);
  const defaultView = isPostMortemFile() ? "timeline" : "overview";
  const route: Route = { view: VIEWS.find((view) => view === path) ?? defaultView };
  for (const name of TIME_FIELDS) {
    const timeMs = Date.parse(given.get(name) ?? "");
    if (timeMs >= 0 && timeMs < 1e15) route[name] = timeMs;
  }
  for (const name of NUMBER_FIELDS) {
    const text = given.get(name) ?? "";
    if (/^\d{1,9}$/.test(text)) route[name] = Number(text);
  }
  for (const name of TEXT_FIELDS) route[name] = given.get(name)?.slice(0, MAX_TEXT_LENGTH) || undefined;
  return route;
}

const isPostMortemFile = (): boolean => document.getElementById("post-mortem") !== null;

export function hrefOf(route: Route): string {
  const query = new URLSearchParams();
  for (const name of TIME_FIELDS) {
    if (route[name] !== undefined) query.set(name, new Date(route[name]).toISOString());
  }
  for (const name of [...NUMBER_FIELDS, ...TEXT_FIELDS]) {
    if (route[name]) query.set(name, String(route[name]));
  }
  if (query.size === 0) return `#/${route.view}`;
  // Colons and slashes are allowed in a fragment, and times and ids are easier to read with them.
  return `#/${route.view}?${query.toString().replace(/%3A|%2F/g, decodeURIComponent)}`;
}

export const timeSelectionOf = ({ from, to, span, at }: Route): TimeSelection => ({ from, to, span, at });

export const followsPresent = ({ to, at }: TimeSelection): boolean => to === undefined && at === undefined;

export const atPresent = (route: Route): Route => ({ ...route, from: undefined, to: undefined, at: undefined });

/** Another view of the same period and moment. */
export const toView = (route: Route, view: View, more: Partial<Route> = {}): Route => ({
  view,
  ...timeSelectionOf(route),
  ...more,
});

/** The same view with a lane open in the side panel. */
export const withDetail = (route: Route, open: string, mark?: string): Route => ({ ...route, open, mark });

let rewriteTimer: ReturnType<typeof setTimeout> | undefined;
const listeners = new Set<(route: Route) => void>();

function notifyListeners(route: Route): void {
  clearTimeout(rewriteTimer);
  for (const listener of listeners) listener(route);
}

/** Adds an entry to the browser's history, so that the Back button undoes it. */
export function navigate(route: Route): void {
  history.pushState(null, "", hrefOf(route));
  notifyListeners(route);
}

/** For a change that is too small for the Back button, such as a keystroke or a move of the slider. */
export function replaceRoute(route: Route): void {
  notifyListeners(route);
  const { hash } = location;
  rewriteTimer = setTimeout(() => {
    // A link changes the address a moment before `hashchange` cancels this timer.
    if (location.hash === hash) history.replaceState(null, "", hrefOf(route));
  }, REWRITE_AFTER_MS);
}

export function useRoute(): Route {
  const [route, setRoute] = useState(() => parseRoute(location.hash));
  useEffect(() => {
    const onHashChange = () => notifyListeners(parseRoute(location.hash));
    listeners.add(setRoute);
    addEventListener("hashchange", onHashChange);
    onHashChange();
    return () => {
      listeners.delete(setRoute);
      removeEventListener("hashchange", onHashChange);
    };
  }, []);
  return route;
}
