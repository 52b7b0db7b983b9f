// What the browser remembers, which is the token and the theme, and how a token is found in a link.

const TOKEN_KEY = "matchyard.token";
/** Changes at each sign-out. A tab keeps a copy beside its own token, so one that slept through a sign-out can tell. */
const SIGNED_OUT_KEY = "matchyard.signedOut";
const THEME_KEY = "matchyard.theme";

/** Storage may be forbidden, and the console then works until it is reloaded. */
function tryStorage<Value>(action: () => Value): Value | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

const lastSignOut = (storage: Storage): string => storage.getItem(SIGNED_OUT_KEY) ?? "";

export const storedToken = (): string | undefined =>
  tryStorage(() => {
    if (lastSignOut(sessionStorage) !== lastSignOut(localStorage)) sessionStorage.removeItem(TOKEN_KEY);
    return sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY);
  }) ?? undefined;

/** Leaves any other token, which another tab may have stored meanwhile. */
export function forgetToken(token: string): void {
  tryStorage(() => {
    for (const storage of [sessionStorage, localStorage]) {
      if (storage.getItem(TOKEN_KEY) === token) storage.removeItem(TOKEN_KEY);
    }
  });
}

export function storeToken(token: string, forOtherTabs: boolean): void {
  tryStorage(() => {
    sessionStorage.removeItem(TOKEN_KEY);
    sessionStorage.setItem(SIGNED_OUT_KEY, lastSignOut(localStorage));
    const storage = forOtherTabs ? localStorage : sessionStorage;
    storage.setItem(TOKEN_KEY, token);
  });
}

export function signOutEverywhere(): void {
  tryStorage(() => {
    for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN_KEY);
    localStorage.setItem(SIGNED_OUT_KEY, String(Math.random()));
  });
}

/** Returns a function that stops watching. */
export function watchOtherTabs({ onSignIn, onSignOut }: { onSignIn(): void; onSignOut(): void }): () => void {
  const latestSignOut = () => tryStorage(() => lastSignOut(localStorage));
  let knownSignOut = latestSignOut();
  const check = () => {
    if (latestSignOut() !== knownSignOut) {
      knownSignOut = latestSignOut();
      tryStorage(() => sessionStorage.removeItem(TOKEN_KEY));
      onSignOut();
    }
    if (storedToken()) onSignIn();
  };
  // A page that the Back button brings out of the browser's cache has missed the events.
  const events = ["storage", "pageshow"];
  for (const name of events) addEventListener(name, check);
  return () => {
    for (const name of events) removeEventListener(name, check);
  };
}

/** Takes the token of a sign-in link out of the address and out of the tab's history. */
export function takeLinkToken(): string | undefined {
  if (!location.hash.startsWith("#token=")) return undefined;
  const token = tokenOfLink(location.hash);
  history.replaceState(null, "", "#/overview");
  return token;
}

export function restoreTheme(): void {
  const theme = tryStorage(() => localStorage.getItem(THEME_KEY));
  if (theme) document.documentElement.dataset.theme = theme;
}

export function switchTheme(): void {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const theme = isDark ? "light" : "dark";
  dataset.theme = theme;
  tryStorage(() => localStorage.setItem(THEME_KEY, theme));
}

/** The token of a sign-in link, wherever in the text that stands. It is empty if the link was cut short. */
function tokenOfLink(text: string): string | undefined {
  const encoded = /#token=([^&\s"<>]*)/.exec(text)?.[1];
  try {
    return encoded && decodeURIComponent(encoded);
  } catch {
    // A link that was put together by hand.
    return encoded;
  }
}

/** The token in what was pasted: a token, a sign-in link, or a header's value. Empty for a link that has none. */
export function pastedToken(text: string): string {
  const trimmed = text.trim();
  return tokenOfLink(trimmed) ?? (/^https?:\/\//i.test(trimmed) ? "" : trimmed.replace(/^Bearer +/i, ""));
}
