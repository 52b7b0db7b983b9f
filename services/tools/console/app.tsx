import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { QueryStatus } from "./components.tsx";
import { Detail } from "./detail.tsx";
import { Matches } from "./matches.tsx";
import { Notices } from "./notices.tsx";
import { Overview } from "./overview.tsx";
import { Rollouts } from "./rollouts.tsx";
import { timeSelectionOf, useRoute } from "./route.ts";
import { Search } from "./search.tsx";
import { TimeBar } from "./time-bar.tsx";
import { Timeline } from "./timeline.tsx";
import { TopBar, VIEW_TITLES } from "./top-bar.tsx";
import { OutdatedQueriesContext, type OutdatedQuery, useQuery } from "./use-query.ts";
import { WhatIf } from "./what-if.tsx";

const VIEW_COMPONENTS = {
  overview: Overview,
  timeline: Timeline,
  rollouts: Rollouts,
  "what-if": WhatIf,
  search: Search,
};

/** `children` are further notices. */
export function Console({ onSignOut, children }: { onSignOut?: () => void; children?: ComponentChildren }) {
  const route = useRoute();
  const state = useQuery("frame", timeSelectionOf(route));
  const [outdated, setOutdated] = useState<OutdatedQuery[]>([]);
  const main = useRef<HTMLElement>(null);
  const { answer: frame } = state;
  const View = route.view === "matches" ? undefined : VIEW_COMPONENTS[route.view];
  // The page has one notice for all of its queries, and the frame's own error comes first.
  const reported = state.error ? state : (outdated[0] ?? state);
  const isAway = reported.error !== undefined;
  useEffect(() => {
    document.title = `${VIEW_TITLES[route.view]} · Matchyard`;
    main.current?.scrollTo(0, 0);
  }, [route.view, route.continue]);
  return (
    <div class="console" data-away={isAway}>
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to the view
      </button>
      <TopBar route={route} period={frame?.period} onSignOut={onSignOut} />
      {frame && <TimeBar route={route} frame={frame} isBehind={isAway || state.progress !== undefined} />}
      <div class="notices">
        {children}
        <QueryStatus state={reported} />
        {frame && <Notices route={route} frame={frame} />}
      </div>
      <OutdatedQueriesContext.Provider value={setOutdated}>
        <div class="body">
          <main ref={main} tabIndex={-1}>
            {/* The matches do not wait for the history to be read. */}
            {View ? frame && <View route={route} frame={frame} /> : <Matches route={route} period={frame?.period} />}
          </main>
          {frame && route.open && <Detail route={route} open={route.open} />}
        </div>
      </OutdatedQueriesContext.Provider>
    </div>
  );
}
