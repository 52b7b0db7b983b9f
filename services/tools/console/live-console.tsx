import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { Console } from "./app.tsx";
import { apiSource, DataSourceContext } from "./data-source.ts";
import {
  forgetToken,
  pastedToken,
  signOutEverywhere,
  storedToken,
  storeToken,
  takeLinkToken,
  watchOtherTabs,
} from "./session.ts";

interface Session {
  token?: string;
  /** A token that the api has yet to accept. Until then it is not stored, so a wrong one replaces nothing. */
  candidate?: { token: string; remember: boolean };
  /** The api refused the last token that was tried. */
  refused?: boolean;
}

function withLinkToken(session: Session): Session {
  const token = takeLinkToken();
  return token ? { token: session.token, candidate: { token, remember: true } } : session;
}

/** The console of a running api, behind its token. */
export function LiveConsole() {
  const [session, setSession] = useState(() => withLinkToken({ token: storedToken() }));
  useEffect(() => {
    // A sign-in link that is pasted into an open tab does not load the page again.
    const onHashChange = () => setSession(withLinkToken);
    addEventListener("hashchange", onHashChange);
    const stopWatching = watchOtherTabs({
      onSignOut: () => setSession({}),
      onSignIn: () =>
        setSession((current) => (current.token || current.candidate ? current : { token: storedToken() })),
    });
    return () => {
      removeEventListener("hashchange", onHashChange);
      stopWatching();
    };
  }, []);
  const token = session.candidate?.token ?? session.token;
  const source = useMemo(() => {
    if (!token) return undefined;
    const onAccepted = () =>
      setSession((current) => {
        if (current.candidate?.token !== token) return current;
        storeToken(token, current.candidate.remember);
        return { token };
      });
    const onRefused = () => {
      forgetToken(token);
      setSession((current) => {
        if ((current.candidate?.token ?? current.token) !== token) return current;
        // If a candidate was refused, the token from before it is still good.
        const earlier = current.token === token ? undefined : current.token;
        return { token: earlier || storedToken(), refused: true };
      });
    };
    return apiSource(token, { onAccepted, onRefused });
  }, [token]);
  const signOut = () => {
    signOutEverywhere();
    setSession({});
  };
  if (!source) {
    const tryToken = (given: string, remember: boolean) => setSession({ candidate: { token: given, remember } });
    return <SignIn refused={session.refused ?? false} onToken={tryToken} />;
  }
  return (
    <DataSourceContext.Provider value={source}>
      <Console onSignOut={signOut}>
        {session.refused && (
          <p class="notice" data-tone="warn" role="status">
            The api refused that token. You are still signed in with the one that this browser had.{" "}
            <button type="button" onClick={() => setSession({ token })}>
              Dismiss
            </button>
          </p>
        )}
      </Console>
    </DataSourceContext.Provider>
  );
}

interface SignInProps {
  refused: boolean;
  onToken(token: string, remember: boolean): void;
}

function SignIn({ refused, onToken }: SignInProps) {
  const token = useRef<HTMLInputElement>(null);
  const remember = useRef<HTMLInputElement>(null);
  useEffect(() => token.current?.focus(), [token]);
  const [lacksToken, setLacksToken] = useState(false);
  const submit = (event: Event) => {
    event.preventDefault();
    const given = pastedToken(token.current?.value ?? "");
    setLacksToken(!given);
    if (given) onToken(given, remember.current?.checked ?? false);
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <h1 class="brand">Matchyard</h1>
        <p>
          Sign in with the api's read-only token. <code>matchyard&nbsp;up</code> prints a link that does this for you,
          and that you can paste here.
        </p>
        {(refused || lacksToken) && (
          <p class="notice" data-tone="bad" role="alert">
            {lacksToken ? "There is no token in that." : "The api refused that token."}
          </p>
        )}
        <label>
          Token
          <input ref={token} type="password" autoComplete="off" required />
        </label>
        <label class="choice">
          <input ref={remember} type="checkbox" /> Stay signed in on this browser
        </label>
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
    </main>
  );
}
