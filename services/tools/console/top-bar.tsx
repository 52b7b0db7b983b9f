import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Period } from "../../../shared/console/contract.ts";
import { escapeControls } from "../../../shared/support/quote.ts";
import { DataSourceContext } from "./data-source.ts";
import { forSharing } from "./periods.ts";
import { hrefOf, MAX_TEXT_LENGTH, navigate, type Route, replaceRoute, toView, VIEWS, type View } from "./route.ts";
import { switchTheme } from "./session.ts";

export const VIEW_TITLES: Record<View, string> = {
  overview: "Overview",
  timeline: "Timeline",
  matches: "Matches",
  rollouts: "Rollouts",
  "what-if": "What-if",
  search: "Search",
};

function SearchBox({ route }: { route: Route }) {
  const box = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      const isTyping = event.target instanceof HTMLInputElement && event.target.type !== "range";
      if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      box.current?.focus();
      box.current?.select();
    };
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);
  const isOpen = route.view === "search";
  const search = (text: string) => {
    const results = toView(route, "search", { q: text || undefined });
    if (isOpen) replaceRoute(results);
    else navigate(results);
  };
  return (
    <input
      ref={box}
      type="search"
      aria-label="Search"
      aria-keyshortcuts="/"
      placeholder="Search servers, nodes, fleets, labels, keys  ( / )"
      maxLength={MAX_TEXT_LENGTH}
      value={(isOpen && route.q) || ""}
      onInput={({ currentTarget }) => search(currentTarget.value)}
    />
  );
}

/** The link is to the period on show, so it means the same when it is opened later. */
function CopyLink({ route, period }: { route: Route; period: Period }) {
  const [feedback, setFeedback] = useState<string>();
  const copy = async () => {
    const shared = forSharing(route, period);
    try {
      await navigator.clipboard.writeText(new URL(hrefOf(shared), location.href).href);
      setFeedback("Copied");
    } catch {
      // Plain HTTP has no clipboard, except on loopback.
      navigate(shared);
      setFeedback("Copy the address above");
    }
    setTimeout(() => setFeedback(undefined), 2_500);
  };
  return (
    <button type="button" aria-live="polite" onClick={copy}>
      {feedback ?? "Copy link"}
    </button>
  );
}

export function TopBar({ route, period, onSignOut }: { route: Route; period?: Period; onSignOut?: () => void }) {
  const { postMortem } = useContext(DataSourceContext);
  return (
    <header class="top-bar">
      <h1 class="brand">Matchyard</h1>
      <nav aria-label="Views">
        {VIEWS.filter((view) => !postMortem || view !== "what-if").map((view) => (
          <a
            key={view}
            href={hrefOf(toView(route, view, { set: route.set }))}
            aria-current={view === route.view ? "page" : undefined}
          >
            {VIEW_TITLES[view]}
          </a>
        ))}
      </nav>
      <SearchBox route={route} />
      {postMortem && (
        <span class="quiet">
          {escapeControls(postMortem.title)}, {postMortem.redacted ? "redacted" : "not redacted"}
        </span>
      )}
      {period && <CopyLink route={route} period={period} />}
      <button type="button" aria-label="Switch between light and dark" title="Light or dark" onClick={switchTheme}>
        ◐
      </button>
      {onSignOut && (
        <button type="button" onClick={onSignOut}>
          Sign out
        </button>
      )}
    </header>
  );
}
