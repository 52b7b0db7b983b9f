// One node goes through these in order: it loses its address, ends a match, gets the address back, and is replaced.
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { EXAMPLE_FLEET, startStack } from "../support/stack.ts";
import { launchChromium } from "./chromium.mjs";
import { copyLink, details, misplaced, openPage, PHONE, region, screenshot, textOf, tiles } from "./pages.ts";

const CLIPBOARD = { permissions: ["clipboard-read", "clipboard-write"] };

const cleanUps = [];
let browser;
let stack;
let link;
let match;
let copied;

const run = async (...args) => expect(await stack.cli(...args)).toMatchObject({ code: 0 });
const untilReady = () =>
  vi.waitFor(async () => {
    const servers = (await stack.get("gs")).items.map(({ status }) => `${status.state} ${status.address}`);
    expect(servers).toEqual(["Ready 127.0.0.1", "Ready 127.0.0.1"]);
  }, 60_000);

beforeAll(async () => {
  const onFinished = (cleanUp) => cleanUps.unshift(cleanUp);
  const set = { "migration.graceSeconds": 1, "migration.confirmations": 1, "local.nodes": 1 };
  [browser, stack] = await Promise.all([launchChromium(), startStack({ files: [EXAMPLE_FLEET], set, onFinished })]);
  link = `${stack.endpoints.api}/#token=${stack.endpoints.readToken}`;
  await untilReady();
  match = (await stack.json("allocate", "--label", "mode=Ranked")).status;
  await run("node", "address", "node-1");
});

afterAll(async () => {
  await browser?.close();
  for (const cleanUp of cleanUps) await cleanUp();
});

test("on a phone, deadlines are on the screen, nothing overlaps, and the panel leaves Copy link free", async () => {
  const page = await openPage(browser, link, { ...PHONE, ...CLIPBOARD });
  await textOf(region(page, "Under suspicion")).toMatch(/Allocated node-1 missing in (9|10) min/);
  await screenshot(page, "phone-overview");
  expect(await misplaced(page.locator("td:not(:empty), .top-bar > *, .time-bar > *"))).toEqual([]);

  await page.getByRole("link", { name: "Timeline", exact: true }).click();
  await textOf(page.locator(".lane.server .label").first()).toMatch(/in (9|10) min.* Allocated/);
  await screenshot(page, "phone-timeline");
  const times = page.locator(".ruler span:visible");
  expect(await times.count()).toBeGreaterThan(0);
  expect(await misplaced(times)).toEqual([]);
  expect(await misplaced(page.locator(".server .label > *"))).toEqual([]);

  await page.getByRole("link", { name: match.gameServerName, exact: true }).click();
  await textOf(details(page)).toContain("Suspected Address missing");
  await screenshot(page, "phone-details");
  copied = await copyLink(page);
  expect(copied).toContain(`open=gs/default/${match.gameServerName}`);
});

test("a link that was copied during the incident shows the verdict that followed", async () => {
  const page = await openPage(browser, link);
  await tiles(page).toContain("Allocated 1");
  await page.goto(copied);
  await textOf(region(page, "Afterwards")).toContain("Open");
  await run("node", "address", "node-1", "ExternalIP=127.0.0.2");
  await textOf(region(page, "Afterwards")).toMatch(/node-1 went on after this period, until \S+ 1 match cut short/);
  await textOf(region(page, "Story")).toContain("Migration confirmed");
  await screenshot(page, "afterwards");
  await page.getByRole("link", { name: "Overview" }).click();
  await textOf(region(page, "Incidents in this period")).toMatch(/1 match cut short$/);
  await page.getByRole("link", { name: "Show all of it" }).click();
  await page.getByRole("link", { name: `Verdict on ${match.gameServerName}` }).waitFor();
});

test("a what-if reads past its period, a paused page says so, and Replay does not pause it", async () => {
  await run("node", "address", "node-1", "ExternalIP=127.0.0.1");
  const page = await openPage(browser, link, PHONE);
  await tiles(page).toContain("Matches cut short 1");
  await page.goto(copied.replace("timeline", "what-if").replace(/&open=.*/, ""));
  await page.getByLabel(/^Grace/).fill("600");
  await page.getByRole("button", { name: "Replay" }).click();
  await tiles(page).toContain("Matches saved 1 Matches lost 0");
  await textOf(page.locator(".notices")).toContain("Paused: every view shows");
  await region(page, "Fates").scrollIntoViewIfNeeded();
  await screenshot(page, "phone-what-if");
  expect(await misplaced(page.locator("td:not(:empty)"))).toEqual([]);

  await page.getByRole("link", { name: "Return to the present" }).click();
  await page.getByRole("button", { name: "Replay" }).click();
  await tiles(page).toContain("Matches saved 1");
  await textOf(page.locator(".live")).toBe("Live");
  await textOf(page.locator(".notices")).toBe("");
});

test("a replaced node's evidence is its UID, and a deleted fleet is marked", async () => {
  await untilReady();
  const { gameServerName: name } = (await stack.json("allocate")).status;
  await run("node", "replace", "node-1");
  const page = await openPage(browser, link);
  await page.getByRole("link", { name: "Timeline", exact: true }).click();
  await page
    .getByRole("link", { name: `Verdict on ${name}` })
    .last()
    .click();
  await textOf(region(page, "Evidence")).toMatch(
    /It cut a match short\. Started on node-1, UID (\S+) Found on node-1, UID (?!\1)\S+ Rule A new UID .* applies\. Logged/,
  );
  await screenshot(page, "replaced");
  await page.keyboard.press("Escape");

  await run("delete", "fleet", "example");
  await page.getByRole("link", { name: "Overview" }).click();
  await textOf(region(page, "Fleets")).toContain("example Deleted");
  const search = page.getByRole("searchbox", { name: "Search" });
  await search.fill("default/example");
  await textOf(page.getByRole("list", { name: "Other matches" })).toBe("Fleet example Deleted");
  await search.fill(`default/${match.gameServerName} ${match.address}:${match.ports[0].port} MODE=ranked`);
  await textOf(region(page, "1 server")).toContain(`${match.gameServerName} Deleted`);
});
