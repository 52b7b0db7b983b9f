import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Detail } from "./detail.tsx";
import { Notices } from "./notices.tsx";
import { Overview } from "./overview.tsx";
import { Waiting } from "./parts.tsx";
import { usePlace, whenOf } from "./place.ts";
import { Search } from "./search.tsx";
import { TimeBar } from "./time-bar.tsx";
import { Timeline } from "./timeline.tsx";
import { TITLES, TopBar } from "./top-bar.tsx";
import { type Outdated, OutdatedContext, useAnswer } from "./use-answer.ts";
import { WhatIf } from "./what-if.tsx";

const COMPONENTS = { overview: Overview, timeline: Timeline, "what-if": WhatIf, search: Search };

/** `children` are further notices. */
export function Console({ onSignOut, children }: { onSignOut?: () => void; children?: ComponentChildren }) {
  const place = usePlace();
  const state = useAnswer("frame", whenOf(place));
  const [outdated, setOutdated] = useState<Outdated[]>([]);
  const main = useRef<HTMLElement>(null);
  const { answer: frame } = state;
  const View = COMPONENTS[place.view];
  const worst = state.trouble ? state : (outdated[0] ?? state);
  const isAway = worst.trouble !== undefined;
  useEffect(() => {
    document.title = `${TITLES[place.view]} · Matchyard`;
    main.current?.scrollTo(0, 0);
  }, [place.view]);
  return (
    <div class="console" data-away={isAway}>
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to the view
      </button>
      <TopBar place={place} period={frame?.period} onSignOut={onSignOut} />
      {frame && <TimeBar place={place} frame={frame} isBehind={isAway || state.progress !== undefined} />}
      <div class="notices">
        {children}
        <Waiting state={worst} />
        {frame && <Notices place={place} frame={frame} />}
      </div>
      <OutdatedContext.Provider value={setOutdated}>
        <div class="body">
          <main ref={main} tabIndex={-1}>
            {frame && <View place={place} frame={frame} />}
          </main>
          {frame && place.open && <Detail place={place} open={place.open} />}
        </div>
      </OutdatedContext.Provider>
    </div>
  );
}
