// All that a view depends on is in the URL's fragment, so that any view can be shared. The token never is.
import { useEffect, useState } from "preact/hooks";

export const VIEWS = ["overview", "timeline", "what-if", "search"] as const;
export type View = (typeof VIEWS)[number];

const TIMES = ["from", "to", "at"] as const;
const NUMBERS = ["span", "page", "fleetPage", "nodePage"] as const;
const TEXTS = ["q", "node", "open", "mark", "set"] as const;

export type When = Partial<Record<(typeof TIMES)[number] | "span", number>>;
export type Place = { view: View } & When &
  Partial<Record<(typeof NUMBERS)[number], number> & Record<(typeof TEXTS)[number], string>>;

/** Browsers refuse to rewrite the address as often as a dragged slider would. */
const REWRITE_AFTER_MS = 150;
export const LONGEST_TEXT = 1_000;

/** What cannot be read is left out, as a link may have been cut short on its way. */
function parse(hash: string): Place {
  const [, path, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  const given = new URLSearchParams(query);
  const place: Place = { view: VIEWS.find((view) => view === path) ?? (isFile() ? "timeline" : "overview") };
  for (const name of TIMES) {
    const timeMs = Date.parse(given.get(name) ?? "");
    if (timeMs >= 0 && timeMs < 1e15) place[name] = timeMs;
  }
  for (const name of NUMBERS) if (/^\d{1,9}$/.test(given.get(name) ?? "")) place[name] = Number(given.get(name));
  for (const name of TEXTS) place[name] = given.get(name)?.slice(0, LONGEST_TEXT) || undefined;
  return place;
}

const isFile = (): boolean => document.getElementById("post-mortem") !== null;

export function hrefOf(place: Place): string {
  const query = new URLSearchParams();
  for (const name of TIMES) if (place[name] !== undefined) query.set(name, new Date(place[name]).toISOString());
  for (const name of [...NUMBERS, ...TEXTS]) if (place[name]) query.set(name, String(place[name]));
  return `#/${place.view}${query.size > 0 ? "?" : ""}${query.toString().replace(/%3A|%2F/g, decodeURIComponent)}`;
}

export const whenOf = ({ from, to, span, at }: Place): When => ({ from, to, span, at });

export const followsPresent = ({ to, at }: When): boolean => to === undefined && at === undefined;

export const inPresent = (place: Place): Place => ({ ...place, from: undefined, to: undefined, at: undefined });

/** Another view of the same period and moment. */
export const inView = (place: Place, view: View, more: Partial<Place> = {}): Place => ({
  view,
  ...whenOf(place),
  ...more,
});

let rewriting: ReturnType<typeof setTimeout> | undefined;
const listeners = new Set<(place: Place) => void>();

function arrive(place: Place): void {
  clearTimeout(rewriting);
  for (const listener of listeners) listener(place);
}

/** A step that the Back button undoes. */
export function go(place: Place): void {
  history.pushState(null, "", hrefOf(place));
  arrive(place);
}

/** A change too small for the Back button. */
export function adjust(place: Place): void {
  arrive(place);
  const { hash } = location;
  rewriting = setTimeout(() => {
    // A link changes the address a moment before `hashchange` calls this off.
    if (location.hash === hash) history.replaceState(null, "", hrefOf(place));
  }, REWRITE_AFTER_MS);
}

export function usePlace(): Place {
  const [place, setPlace] = useState(() => parse(location.hash));
  useEffect(() => {
    const follow = () => arrive(parse(location.hash));
    listeners.add(setPlace);
    addEventListener("hashchange", follow);
    follow();
    return () => {
      listeners.delete(setPlace);
      removeEventListener("hashchange", follow);
    };
  }, []);
  return place;
}
