import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { temporaryFolder } from "../support/folders.ts";
import { EXAMPLE_FLEET, readyServers, startStack } from "../support/stack.ts";
import { launchChromium } from "./chromium.mjs";
import { copyLink, details, openPage, region, screenshot, signIn, tabTo, textOf, tiles } from "./pages.ts";

const MARKUP = `</script><img src="/stolen" onerror="alert(1)"><!--<script>`;
const HOSTILE = `${MARKUP}\u2028\u202eevil\u001b[31m`;
const SPELLED = `${MARKUP}\\u2028\\u202eevil\\u001b[31m`;
const KEY = `match/42 <b>"x"</b>`;

const cleanUps = [];
let browser;
let stack;
let link;
/** The match that a migration ended, on its node. */
let lost;
let node;

const until = (check) => vi.waitFor(check, { timeout: 60_000 });

async function run(...args) {
  const { code, stdout, stderr } = await stack.cli(...args);
  expect(code, stderr).toBe(0);
  return stdout;
}

beforeAll(async () => {
  const onFinished = (cleanUp) => cleanUps.unshift(cleanUp);
  const set = { "migration.graceSeconds": 1, "local.nodes": 1 };
  [browser, stack] = await Promise.all([launchChromium(), startStack({ files: [EXAMPLE_FLEET], set, onFinished })]);
  link = /console +(\S+)/.exec(stack.output.stdout)[1];
  await until(async () => expect(await readyServers(stack)).toHaveLength(2));
  const metadata = ["--label", "constructor=ranked", "--annotation", `note=${HOSTILE}`, "--idempotency-key", KEY];
  ({ gameServerName: lost, nodeName: node } = (await stack.json("allocate", ...metadata)).status);
  await run("node", "address", node, "ExternalIP=127.0.0.2");
  const stateAndAddress = ({ status }) => `${status.state} ${status.address}`;
  const replaced = ["Ready 127.0.0.2", "Ready 127.0.0.2"];
  await until(async () => expect((await stack.get("gs")).items.map(stateAndAddress)).toEqual(replaced));
});

afterAll(async () => {
  await browser?.close();
  for (const cleanUp of cleanUps) await cleanUp();
});

const verdictOn = (page) => page.getByRole("link", { name: `Verdict on ${lost}` });

test("the link of `up` signs in with the read-only token, which then is nowhere in an address", async () => {
  const { api, readToken, token } = stack.endpoints;
  expect(link).toBe(`${api}/#token=${readToken}`);
  const page = await openPage(browser, link);
  await tiles(page).toBe("Ready 2 Allocated 0 Servers 2 Nodes 1 Under suspicion 0 Matches cut short 1");
  await textOf(region(page, "Fleets")).toContain("example 2 Ready 0 Allocated 2 desired");
  await textOf(region(page, "Incidents in this period")).toContain("1 match ended");
  await screenshot(page, "overview");
  const { entries } = await (await page.context().newCDPSession(page)).send("Page.getNavigationHistory");
  const log = readFileSync(join(stack.data, "matchyard.log"), "utf8");
  expect(log).toContain("history process");
  for (const text of [...entries.map(({ url }) => url), ...page.requested, log]) {
    expect(text).not.toContain(readToken);
    expect(text).not.toContain(token);
  }
});

test("by keyboard alone: a verdict's evidence, the slider, a search and a what-if", async () => {
  const page = await openPage(browser, link, { colorScheme: "dark" });
  const { keyboard } = page;
  const follow = async (locator) => {
    await tabTo(page, locator);
    await keyboard.press("Enter");
  };
  await follow(page.getByRole("link", { name: "Timeline" }));
  await follow(verdictOn(page));
  await textOf(region(page, "Evidence")).toMatch(
    /It ended a match\. Advertised ExternalIP 127\.0\.0\.1 Seen on node-1 ExternalIP 127\.0\.0\.2 .* a verdict needs 3/,
  );
  await screenshot(page, "timeline-dark");
  await keyboard.press("Escape");
  await details(page).waitFor({ state: "detached" });
  await keyboard.press("ArrowLeft");
  await keyboard.press("Enter");
  await textOf(region(page, "Evidence")).toContain("Migration suspected");

  // The whole view goes back to the suspicion, although the server has been deleted since.
  await follow(page.getByRole("link", { name: "Move the slider to this moment" }));
  await textOf(details(page)).toMatch(/State Allocated since \S+ Suspected Address changed; deadline (in )?\d+ s/);
  await keyboard.press("Escape");
  await follow(page.getByRole("link", { name: "Overview" }));
  await tiles(page).toMatch(/^Ready 1 Allocated 1 Servers 2 Nodes 1 Under suspicion [12] Matches cut short 0$/);
  await textOf(region(page, "Under suspicion")).toContain(`${lost} Allocated ${node} changed`);
  await screenshot(page, "overview-dark");
  await tabTo(page, page.getByRole("slider"));
  await keyboard.press("Home");
  await tiles(page).toContain("Allocated 0 Servers 0");
  const start = await page.getByRole("slider").inputValue();
  await keyboard.press("Shift+ArrowRight");
  await expect.poll(() => page.getByRole("slider").inputValue()).toBe(String(Number(start) + 1000));
  await keyboard.press("End");
  await tiles(page).toContain("Matches cut short 1");

  await keyboard.press("/");
  await keyboard.type("key:match/42");
  await textOf(region(page, "1 server")).toMatch(new RegExp(`${lost} Deleted example ${node} \\S+, NodeMigration`));
  await screenshot(page, "search-dark");

  await follow(page.getByRole("link", { name: "What-if" }));
  await tabTo(page, page.getByLabel(/^Grace/));
  await keyboard.type("3600");
  await keyboard.press("Enter");
  await tiles(page).toBe("Matches saved 0 Matches lost 0 Fates unknown 2 Servers that differ 2");
  await textOf(region(page, "Fates")).toMatch(`${lost} ${node} unknown Unhealthy at`);
});

test("a copied link shows the same view to someone else, once they have signed in", async () => {
  const page = await openPage(browser, link, { permissions: ["clipboard-read", "clipboard-write"] });
  await page.getByRole("link", { name: "Timeline" }).click();
  await verdictOn(page).click();
  await page.getByRole("link", { name: "Move the slider to this moment" }).click();
  await textOf(details(page)).not.toContain("State Deleted");
  const shared = await copyLink(page);
  expect(shared).toMatch(/#\/timeline\?from=.*&to=.*&at=.*&open=gs\/default\/.*&mark=/);
  expect(shared).not.toContain(stack.endpoints.readToken);

  const other = await openPage(browser, shared);
  await signIn(other, "wrong");
  await textOf(other.getByRole("alert")).toBe("The api refused that token.");
  await screenshot(other, "sign-in");
  await signIn(other, stack.endpoints.readToken);
  const shown = (viewer) => viewer.locator(".body").innerText();
  await region(other, "Evidence").waitFor();
  await until(async () => expect(await shown(other)).toBe(await shown(page)));
  await other.getByRole("button", { name: "Sign out" }).click();
  await other.reload();
  await other.getByLabel("Token").waitFor();
});

test("users' text stays text, and a deleted server is found by its name, node, fleet, label and key", async () => {
  const page = await openPage(browser, link);
  for (const query of [lost, `node:${node}`, "fleet:example", "constructor=ranked", KEY, MARKUP]) {
    await page.getByRole("searchbox", { name: "Search" }).fill(query);
    await page.locator('main [aria-busy="false"]').waitFor();
    await textOf(page.locator("main")).toContain(query === MARKUP ? "No server matches" : `${lost} Deleted`);
  }
  await page.goto(`${stack.endpoints.api}/#/search?q=${lost}&open=gs/default/${lost}`);
  await textOf(region(page, "Annotations")).toContain(`note ${SPELLED}`);
  await textOf(details(page)).toContain(`Allocation keys ${KEY}`);
  expect(await page.locator("img, main b, aside b").count()).toBe(0);
  await screenshot(page, "search");
});

test("the file of `replay --html` works alone, and holds annotation values only on request", async () => {
  const folder = temporaryFolder();
  const redacted = join(folder, "redacted.html");
  const whole = join(folder, "whole.html");
  await Promise.all([run("replay", "--html", redacted), run("replay", "--html", whole, "--unredacted")]);
  expect(readFileSync(redacted, "utf8")).not.toContain("stolen");
  expect(readFileSync(whole, "utf8")).toMatch(/preact \d.*MIT License.*uplot \d.*MIT License.*/s);

  const url = pathToFileURL(whole).href;
  const page = await openPage(browser, url, { home: url, offline: true });
  await verdictOn(page).click();
  await textOf(region(page, "Evidence")).toContain("It ended a match.");
  await textOf(region(page, "Annotations")).toContain(`note ${SPELLED}`);
  await screenshot(page, "file");
  await page.getByRole("slider").fill("0");
  await textOf(details(page)).toContain("Not yet created");
  await page.getByRole("link", { name: "Overview" }).click();
  await page.getByRole("button", { name: "Whole recording" }).click();
  await tiles(page).toContain("Matches cut short 1");
  expect(page.requested).toHaveLength(1);
});

test("a blip shows live with its deadline, Agones's rule loses its match, and an outage is survived", async () => {
  const page = await openPage(browser, link);
  await tiles(page).toContain("Allocated 0");
  const { gameServerName: kept } = (await stack.json("allocate")).status;
  await run("node", "address", node);
  await textOf(region(page, "Under suspicion")).toMatch(new RegExp(`${kept} Allocated ${node} missing in (9|10) min`));
  await run("node", "address", node, "ExternalIP=127.0.0.2");
  await textOf(region(page, "Under suspicion")).toContain("Nothing is under suspicion");

  await page.context().setOffline(true);
  await textOf(page.getByRole("alert")).toContain("Reconnecting");
  await screenshot(page, "reconnecting");
  await page.context().setOffline(false);
  await page.getByRole("alert").waitFor({ state: "detached" });

  await page.getByRole("link", { name: "What-if" }).click();
  await page.getByRole("button", { name: "Try Agones's rule" }).click();
  await tiles(page).toContain("Matches saved 0 Matches lost 1");
  await textOf(region(page, "Fates")).toContain(`${kept} ${node} lost Allocated its match goes on Unhealthy at`);
  await screenshot(page, "what-if");
  await page.goto(`${stack.endpoints.api}/#/what-if?set=migration.confirmations=0`);
  await textOf(page.getByRole("alert")).toMatch(/That did not work: .*migration\.confirmations/);
});
