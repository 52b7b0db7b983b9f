import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { temporaryFolder } from "../support/folders.ts";
import { EXAMPLE_FLEET, readyServers, runProgram, startStack } from "../support/stack.ts";
import { launchChromium } from "./chromium.mjs";
import {
  copyLink,
  details,
  misplaced,
  openPage,
  PHONE,
  region,
  screenshot,
  signIn,
  tabTo,
  textOf,
  tiles,
} from "./pages.ts";

const SAY = fileURLToPath(new URL("../../infra/example/say.mjs", import.meta.url));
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
  // One lost match is enough for a rollback.
  const canary = { "canary.minLostMatches": 1, "canary.rollbackOdds": 2 };
  const set = { "migration.graceSeconds": 1, "local.nodes": 1, ...canary };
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
  await textOf(region(page, "Incidents in this period")).toContain("1 match cut short");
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
    /It cut a match short\. Advertised ExternalIP 127\.0\.0\.1 Seen on node-1 ExternalIP 127\.0\.0\.2 .* a verdict needs 3/,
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

test("a match is found by its label, and its server's history opens though it lies outside the period", async () => {
  const page = await openPage(browser, link);
  await tiles(page).toContain("Matches cut short 1");
  await page.goto(`${stack.endpoints.api}/#/matches?from=${new Date().toISOString()}`);
  const list = region(page, "Matches");
  const find = async (labels) => {
    await page.getByLabel("Labels").fill(labels);
    await page.keyboard.press("Enter");
  };
  await find(MARKUP);
  await textOf(list.getByRole("alert")).toMatch(/That did not work: .*selector/);
  await find("constructor=casual");
  await textOf(list).toContain("No match was found.");
  await find("constructor=ranked");
  await textOf(list).toMatch(new RegExp(`${lost} Cut short NodeMigration .* s example 1 ${node} constructor=ranked$`));
  await page.getByLabel("Outcome").selectOption("Finished");
  await textOf(list).toContain("No match was found.");
  await page.goBack();
  await page.reload();
  await list.getByRole("link", { name: lost }).click();
  await textOf(details(page)).toMatch(/State Deleted .* Last match Cut short after .* on revision 1: NodeMigration/);
  await textOf(region(page, "Story")).toMatch(/Allocated .* Migration confirmed.* The match was cut short after/);
  expect(page.url()).toMatch(/#\/matches\?from=.*&to=.*&labels=constructor%3Dranked&open=gs\//);
  await screenshot(page, "matches");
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
  await textOf(region(page, "Evidence")).toContain("It cut a match short.");
  await textOf(region(page, "Annotations")).toContain(`note ${SPELLED}`);
  await screenshot(page, "file");
  await page.getByRole("slider").fill("0");
  await textOf(details(page)).toContain("Not yet created");
  await page.getByRole("link", { name: "Overview" }).click();
  await page.getByRole("button", { name: "Whole recording" }).click();
  await tiles(page).toContain("Matches cut short 1");
  await page.getByRole("link", { name: "Matches cut short" }).click();
  await textOf(region(page, "Matches")).toMatch(new RegExp(`${lost} Cut short NodeMigration .* constructor=ranked$`));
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

test("a canary is watched until its rollback, which the overview lists, and the slider goes back before", async () => {
  const manifest = parse(readFileSync(EXAMPLE_FLEET, "utf8"));
  manifest.metadata.annotations = { "matchyard.dev/canary": "50%", "kubernetes.io/change-cause": HOSTILE };
  manifest.spec.replicas = 3;
  manifest.spec.template.metadata = { labels: { build: "new" } };
  const file = join(temporaryFolder(), "fleet.json");
  writeFileSync(file, JSON.stringify(manifest));
  await run("apply", "-f", file);
  const page = await openPage(browser, link);
  await page.getByRole("link", { name: "Canary" }).click();
  const rollout = region(page, "example");
  await textOf(rollout).toContain("Revision 2 gets 50% of new matches; waiting for about");
  await textOf(rollout).toContain(`2 current matchyard/example-game ${SPELLED} 50% 1 0 0 0 0 0 1 stable`);

  const { ports } = (await stack.json("allocate", "-l", "build=new")).status;
  await textOf(rollout).toMatch(/50% \d 1 1 0 0 0 1 stable/);
  await runProgram(process.execPath, [SAY, String(ports[0].port), "CRASH"]);
  await textOf(rollout).toMatch(/Rolled back at \S+ revision 2 lost 1 of 1 match.* 0% 0 0 0 0 1 0 1 stable \S+ 100%/);
  await page.getByRole("link", { name: "Show the evidence" }).click();
  await textOf(region(page, "Evidence")).toMatch(/Revision 2 1 lost, 0 finished.* A rollback needs 2 to 1 and 1 lost/);
  await screenshot(page, "rollouts");
  await region(page, "Story")
    .getByRole("link", { name: /began to roll out revision 2/ })
    .click();
  await textOf(region(page, "Evidence")).toContain("with a canary of 50%");
  await page.getByRole("link", { name: "Move the slider to this moment" }).click();
  await textOf(rollout).toMatch(/^example Canary /);

  const phone = await openPage(browser, link, PHONE);
  const failures = region(phone, "Failed rollouts in this period");
  await textOf(failures).toMatch(/example 2 Rolled back \S+ Ongoing$/);
  await failures.getByRole("link", { name: "example" }).click();
  await phone.getByRole("button", { name: "Close" }).click();
  await textOf(region(phone, "example")).toContain("Rolled back at");
  await screenshot(phone, "phone-rollouts");
  expect(await misplaced(phone.locator("td:not(:empty), nav a:visible"))).toEqual([]);
  await phone.getByRole("link", { name: "Its matches" }).click();
  await textOf(region(phone, "Matches")).toContain("Cut short GameCrashed, caused by the build");
  await screenshot(phone, "phone-matches");
  expect(await misplaced(phone.locator("td:not(:empty), .filters > *"))).toEqual([]);
});

test("requests that find no server show as a shortage, which leads to the fleet's whole answer", async () => {
  const file = join(temporaryFolder(), "empty.json");
  const fleet = parse(readFileSync(EXAMPLE_FLEET, "utf8"));
  writeFileSync(file, JSON.stringify({ ...fleet, metadata: { name: "empty" }, spec: { ...fleet.spec, replicas: 0 } }));
  await run("apply", "-f", file);
  const page = await openPage(browser, link);
  await textOf(region(page, "Fleets")).toContain("No request came.");
  expect((await stack.cli("allocate", "--fleet", "empty")).code).not.toBe(0);
  const waiting = stack.cli("allocate", "--fleet", "empty", "--wait", "200");
  await textOf(region(page, "Fleets")).toMatch(
    /empty Short of servers .* 2 missed .*2 of 2 requests \(100%\) found no/,
  );
  const shortages = region(page, "Shortages in this period");
  await textOf(shortages).toMatch(/empty \S+ Not over/);
  await shortages.getByRole("link", { name: "empty" }).first().click();
  await textOf(region(page, "Requests")).toContain("1 never got a server; 1 is still waiting.");
  await screenshot(page, "shortage");
  await run("scale", "fleet", "empty", "--replicas", "1");
  expect((await waiting).code).toBe(0);
  await textOf(region(page, "Requests")).toMatch(
    /2 of 2 requests .* 1 got a server later, after .*; 1 never got a server/,
  );
});
