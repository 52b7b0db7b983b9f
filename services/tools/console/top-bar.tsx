import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Period } from "../../../shared/console/contract.ts";
import { escapeControls } from "../../../shared/support/terminal.ts";
import { heldStill } from "./periods.ts";
import { adjust, go, hrefOf, inView, LONGEST_TEXT, type Place, VIEWS, type View } from "./place.ts";
import { switchTheme } from "./session.ts";
import { SourceContext } from "./source.ts";

export const TITLES: Record<View, string> = {
  overview: "Overview",
  timeline: "Timeline",
  "what-if": "What-if",
  search: "Search",
};

function SearchBox({ place }: { place: Place }) {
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
  const isOpen = place.view === "search";
  return (
    <input
      ref={box}
      type="search"
      aria-label="Search"
      aria-keyshortcuts="/"
      placeholder="Search servers, nodes, fleets, labels, keys  ( / )"
      maxLength={LONGEST_TEXT}
      value={(isOpen && place.q) || ""}
      onInput={({ currentTarget }) =>
        (isOpen ? adjust : go)(inView(place, "search", { q: currentTarget.value || undefined }))
      }
    />
  );
}

/** The link is to the period on show, so it means the same when it is opened later. */
function CopyLink({ place, period }: { place: Place; period: Period }) {
  const [outcome, setOutcome] = useState<string>();
  const copy = async () => {
    const still = heldStill(place, period);
    try {
      await navigator.clipboard.writeText(new URL(hrefOf(still), location.href).href);
      setOutcome("Copied");
    } catch {
      // Plain HTTP has no clipboard, except on loopback.
      go(still);
      setOutcome("Copy the address above");
    }
    setTimeout(() => setOutcome(undefined), 2_500);
  };
  return (
    <button type="button" aria-live="polite" onClick={copy}>
      {outcome ?? "Copy link"}
    </button>
  );
}

export function TopBar({ place, period, onSignOut }: { place: Place; period?: Period; onSignOut?: () => void }) {
  const { postMortem } = useContext(SourceContext);
  return (
    <header class="top-bar">
      <h1 class="brand">Matchyard</h1>
      <nav aria-label="Views">
        {VIEWS.filter((view) => !postMortem || view !== "what-if").map((view) => (
          <a
            key={view}
            href={hrefOf(inView(place, view, { set: place.set }))}
            aria-current={view === place.view ? "page" : undefined}
          >
            {TITLES[view]}
          </a>
        ))}
      </nav>
      <SearchBox place={place} />
      {postMortem && (
        <span class="quiet">
          {escapeControls(postMortem.title)}, {postMortem.redacted ? "redacted" : "not redacted"}
        </span>
      )}
      {period && <CopyLink place={place} period={period} />}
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
