import { useEffect, useMemo, useState } from "preact/hooks";
import { Console } from "./app.tsx";
import { forgetToken, signOutEverywhere, storedToken, storeToken, takeLinkToken, watchOtherTabs } from "./session.ts";
import { SignIn } from "./sign-in.tsx";
import { apiSource, SourceContext } from "./source.ts";

interface Session {
  token?: string;
  /** A token that the api has yet to accept. Until then it is not stored, so a wrong one replaces nothing. */
  offer?: { token: string; remember: boolean };
  /** The last token that was tried. */
  refused?: boolean;
}

function withLinkToken(session: Session): Session {
  const token = takeLinkToken();
  return token ? { token: session.token, offer: { token, remember: true } } : session;
}

/** The console of a running api, behind its token. */
export function LiveConsole() {
  const [session, setSession] = useState(() => withLinkToken({ token: storedToken() }));
  useEffect(() => {
    // A sign-in link that is pasted into an open tab does not load the page again.
    const follow = () => setSession(withLinkToken);
    addEventListener("hashchange", follow);
    const stopWatching = watchOtherTabs({
      onSignOut: () => setSession({}),
      onSignIn: () => setSession((now) => (now.token || now.offer ? now : { token: storedToken() })),
    });
    return () => {
      removeEventListener("hashchange", follow);
      stopWatching();
    };
  }, []);
  const token = session.offer?.token ?? session.token;
  const source = useMemo(() => {
    if (!token) return undefined;
    const onAccepted = () =>
      setSession((now) => {
        if (now.offer?.token !== token) return now;
        storeToken(token, now.offer.remember);
        return { token };
      });
    const onRefused = () => {
      forgetToken(token);
      setSession((now) => {
        if ((now.offer?.token ?? now.token) !== token) return now;
        return { token: (now.token !== token && now.token) || storedToken(), refused: true };
      });
    };
    return apiSource(token, { onAccepted, onRefused });
  }, [token]);
  const signOut = () => {
    signOutEverywhere();
    setSession({});
  };
  if (!source) {
    const offer = (given: string, remember: boolean) => setSession({ offer: { token: given, remember } });
    return <SignIn refused={session.refused ?? false} onToken={offer} />;
  }
  return (
    <SourceContext.Provider value={source}>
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
    </SourceContext.Provider>
  );
}
