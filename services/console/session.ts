// What the browser remembers. Storage may be forbidden, and the console then works until it is reloaded.
const TOKEN = "matchyard.token";
const THEME = "matchyard.theme";

function attempt<Value>(action: () => Value): Value | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

export const storedToken = (): string | undefined =>
  attempt(() => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN)) ?? undefined;

export function forgetToken(): void {
  attempt(() => sessionStorage.removeItem(TOKEN));
  attempt(() => localStorage.removeItem(TOKEN));
}

export function storeToken(token: string, forOtherTabs: boolean): void {
  forgetToken();
  attempt(() => (forOtherTabs ? localStorage : sessionStorage).setItem(TOKEN, token));
}

/** Takes the token of a sign-in link out of the address and out of the tab's history. */
export function takeLinkToken(): string | undefined {
  if (!location.hash.startsWith("#token=")) return undefined;
  const token = new URLSearchParams(location.hash.slice(1)).get("token") || undefined;
  history.replaceState(null, "", "#/overview");
  if (token) storeToken(token, true);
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
