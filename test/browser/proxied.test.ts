// The console behind a proxy with TLS: signing in and out, and what the page says when the api fails.
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { startStack } from "../support/stack.ts";
import { launchChromium } from "./chromium.mjs";
import { copyLink, openPage, screenshot, signIn, textOf, tiles } from "./pages.ts";
import { startTlsProxy } from "./tls-proxy.ts";

const cleanUps = [];
let browser;
let proxy;
let token;

beforeAll(async () => {
  const onFinished = (cleanUp) => cleanUps.unshift(cleanUp);
  let stack;
  [browser, stack] = await Promise.all([launchChromium(), startStack({ onFinished })]);
  proxy = await startTlsProxy(stack.endpoints.api, onFinished);
  token = stack.endpoints.readToken;
});

afterEach(() => {
  proxy.fault = undefined;
});

afterAll(async () => {
  await browser?.close();
  for (const cleanUp of cleanUps) await cleanUp();
});

const open = (rest) =>
  openPage(browser, proxy.url + rest, {
    home: proxy.url,
    ignoreHTTPSErrors: true,
    permissions: ["clipboard-read", "clipboard-write"],
  });

async function openTab(page, rest) {
  const tab = await page.context().newPage();
  await tab.goto(proxy.url + rest);
  return tab;
}

const isSignedIn = (page) => tiles(page).toContain("Nodes 2");
const liveness = (page) => textOf(page.locator(".live"));

test("it works under a prefix, takes a whole link for a token, and copies the proxy's address", async () => {
  const page = await open("");
  await signIn(page, `${proxy.url}/#/timeline`);
  await textOf(page.getByRole("alert")).toBe("There is no token in that.");
  await signIn(page, `  console   http://127.0.0.1:8470/#token=${token}`);
  await isSignedIn(page);
  expect(await copyLink(page)).toContain(`${proxy.url}#/overview?from=`);
});

test("a wrong token replaces no good one, and signing out reaches every tab", async () => {
  const ownToken = await open("/");
  await signIn(ownToken, token);
  await isSignedIn(ownToken);
  const asleep = await openTab(ownToken, "/");
  await signIn(asleep, token);
  await isSignedIn(asleep);
  await asleep.goto("about:blank");
  const waiting = await openTab(ownToken, "/");
  await waiting.getByLabel("Token").waitFor();
  const linked = await openTab(ownToken, `/#token=${token}`);
  await isSignedIn(waiting);

  // In a new tab, and in one that is open already.
  const misled = await openTab(ownToken, "/#token=wrong");
  await ownToken.goto(`${proxy.url}/#token=wrong`);
  for (const page of [misled, ownToken]) {
    await page.getByText("You are still signed in").waitFor();
    await isSignedIn(page);
    await page.reload();
    await isSignedIn(page);
  }

  await linked.getByRole("button", { name: "Sign out" }).click();
  await asleep.goto(`${proxy.url}/`);
  for (const page of [linked, ownToken, waiting, misled, asleep]) await page.getByLabel("Token").waitFor();
  await ownToken.reload();
  await ownToken.getByLabel("Token").waitFor();
});

test("an api that hangs is not shown as live while the call is still open", async () => {
  const page = await open(`/#token=${token}`);
  await isSignedIn(page);
  await liveness(page).toBe("Live");
  const held = [];
  proxy.fault = (_topic, response) => held.push(response);
  await liveness(page).toBe("Not live");
  await textOf(page.getByRole("alert")).toMatch(/^Reconnecting: the api does not answer\. What you see is as of \d/);
  expect(held.filter(({ closed }) => closed)).toHaveLength(0);
  await screenshot(page, "not-live");

  proxy.fault = undefined;
  for (const response of held) response.destroy();
  await liveness(page).toBe("Live");
});

test("the page outlives any failed answer, and says so also when only the view's fails", async () => {
  const page = await open(`/#token=${token}`);
  await isSignedIn(page);
  for (const [failing, status, body, shown] of [
    ["frame", 500, '{"message":"the api failed"}', "the api failed"],
    ["overview", 404, "{ no backend", "status 404"],
    ["frame", 200, "<p>Sign in to the proxy</p>", "status 200"],
  ]) {
    proxy.fault = (topic, response) => topic === failing && response.writeHead(status).end(body);
    await textOf(page.getByRole("alert")).toContain(shown);
    await liveness(page).toBe("Not live");
    await isSignedIn(page);
    proxy.fault = undefined;
    await liveness(page).toBe("Live");
  }
});
