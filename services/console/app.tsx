import { useContext, useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Answer } from "../../shared/console/contract.ts";
import { Detail } from "./detail.tsx";
import { timeOf } from "./format.ts";
import { Overview } from "./overview.tsx";
import { Link, Waiting } from "./parts.tsx";
import { inView, type Place, usePlace, whenOf } from "./place.ts";
import { Search } from "./search.tsx";
import { forgetToken, storedToken, storeToken, takeLinkToken } from "./session.ts";
import { SignIn } from "./sign-in.tsx";
import { apiSource, SourceContext } from "./source.ts";
import { TimeBar } from "./time-bar.tsx";
import { Timeline } from "./timeline.tsx";
import { TITLES, TopBar } from "./top-bar.tsx";
import { useAnswer } from "./use-answer.ts";
import { WhatIf } from "./what-if.tsx";

const COMPONENTS = { overview: Overview, timeline: Timeline, "what-if": WhatIf, search: Search };

function Warnings({ place, frame }: { place: Place; frame: Answer<"frame"> }) {
  const { postMortem } = useContext(SourceContext);
  const start = timeOf(frame.startMs);
  const isGone = Math.min(place.at ?? Infinity, place.to ?? Infinity) < frame.startMs;
  const warnings = [
    frame.braked && "The brake is on: many nodes are suspected at once, so verdicts on matches wait.",
    frame.cut && `This period holds too much to show at once, so it starts at ${start}. Choose a shorter one.`,
    isGone && !frame.cut && `That time is before the history that is kept, which starts at ${start}.`,
  ];
  return (
    <>
      {frame.shadow && (
        <p class="notice" data-tone="Allocated">
          <strong>Shadow mode:</strong> this is what Agones did. Matchyard suspects and ends nothing here;{" "}
          {postMortem ? <code>matchyard report</code> : <Link to={inView(place, "what-if")}>a what-if</Link>} shows what
          it would have kept.
        </p>
      )}
      {warnings.filter(Boolean).map((warning) => (
        <p key={warning} class="notice" data-tone="warn" role="status">
          {warning}
        </p>
      ))}
    </>
  );
}

export function Console({ onSignOut }: { onSignOut?: () => void }) {
  const place = usePlace();
  const state = useAnswer("frame", whenOf(place));
  const main = useRef<HTMLElement>(null);
  const { answer: frame } = state;
  const View = COMPONENTS[place.view];
  useEffect(() => {
    document.title = `${TITLES[place.view]} · Matchyard`;
    main.current?.scrollTo(0, 0);
  }, [place.view]);
  return (
    <div class="console" data-away={state.trouble !== undefined}>
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to the view
      </button>
      <TopBar place={place} period={frame?.period} onSignOut={onSignOut} />
      {frame && <TimeBar place={place} frame={frame} />}
      <div class="notices">
        <Waiting state={state} />
        {frame && <Warnings place={place} frame={frame} />}
      </div>
      <div class="body">
        <main ref={main} tabIndex={-1}>
          {frame && <View place={place} frame={frame} />}
        </main>
        {frame && place.open && <Detail place={place} open={place.open} />}
      </div>
    </div>
  );
}

/** The console of a running api, behind its token. */
export function LiveConsole() {
  const [token, setToken] = useState(() => takeLinkToken() ?? storedToken());
  const [refused, setRefused] = useState(false);
  useEffect(() => {
    // A sign-in link that is pasted into an open tab does not load the page again.
    const follow = () => {
      const linked = takeLinkToken();
      if (linked) setToken(linked);
    };
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  const session = useMemo(() => {
    const end = (wasRefused: boolean) => {
      if (storedToken() === token) forgetToken();
      setRefused(wasRefused);
      setToken((current) => (current === token ? undefined : current));
    };
    return token && { source: apiSource(token, () => end(true)), signOut: () => end(false) };
  }, [token]);
  const signIn = (given: string, remember: boolean) => {
    storeToken(given, remember);
    setToken(given);
  };
  if (!session) return <SignIn refused={refused} onToken={signIn} />;
  return (
    <SourceContext.Provider value={session.source}>
      <Console onSignOut={session.signOut} />
    </SourceContext.Provider>
  );
}
