// What the browser remembers. Storage may be forbidden, and the console then works until it is reloaded.
import { tokenOfLink } from "./token.ts";

const TOKEN = "matchyard.token";
/** Changes at each sign-out. A tab keeps a copy beside its own token, so one that slept through a sign-out can tell. */
const SIGNED_OUT = "matchyard.signedOut";
const THEME = "matchyard.theme";

function attempt<Value>(action: () => Value): Value | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

const lastSignOut = (storage: Storage): string => storage.getItem(SIGNED_OUT) ?? "";

export const storedToken = (): string | undefined =>
  attempt(() => {
    if (lastSignOut(sessionStorage) !== lastSignOut(localStorage)) sessionStorage.removeItem(TOKEN);
    return sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);
  }) ?? undefined;

/** Leaves any other token, which another tab may have stored meanwhile. */
export function forgetToken(token: string): void {
  attempt(() => {
    for (const storage of [sessionStorage, localStorage])
      if (storage.getItem(TOKEN) === token) storage.removeItem(TOKEN);
  });
}

export function storeToken(token: string, forOtherTabs: boolean): void {
  attempt(() => {
    sessionStorage.removeItem(TOKEN);
    sessionStorage.setItem(SIGNED_OUT, lastSignOut(localStorage));
    (forOtherTabs ? localStorage : sessionStorage).setItem(TOKEN, token);
  });
}

export function signOutEverywhere(): void {
  attempt(() => {
    for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN);
    localStorage.setItem(SIGNED_OUT, String(Math.random()));
  });
}

/** Returns how to stop watching. */
export function watchOtherTabs({ onSignIn, onSignOut }: { onSignIn(): void; onSignOut(): void }): () => void {
  const signOutNow = () => attempt(() => lastSignOut(localStorage));
  let known = signOutNow();
  const look = () => {
    if (signOutNow() !== known) {
      known = signOutNow();
      attempt(() => sessionStorage.removeItem(TOKEN));
      onSignOut();
    }
    if (storedToken()) onSignIn();
  };
  // A page that the Back button brings out of the browser's cache has missed the events.
  const events = ["storage", "pageshow"];
  for (const name of events) addEventListener(name, look);
  return () => {
    for (const name of events) removeEventListener(name, look);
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
  const theme = attempt(() => localStorage.getItem(THEME));
  if (theme) document.documentElement.dataset.theme = theme;
}

export function switchTheme(): void {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const theme = isDark ? "light" : "dark";
  dataset.theme = theme;
  attempt(() => localStorage.setItem(THEME, theme));
}
