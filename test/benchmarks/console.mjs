// The console in Chromium, on 50,000 servers of which some are in an incident.
import { execFile } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { observeNode } from "../../dist/shared/domain/observe.js";
import { launchChromium } from "../browser/chromium.mjs";
import { NODES } from "./simulated-runtime.mjs";
import { commitAll, MAIN, megabytes, Stack, slowestCall, timed, until } from "./stack.mjs";

const SERVERS = 50_000;
const MATCHES = 20_000;
const REPEATS = 9;

/** Two nodes are replaced, which ends their servers, and three lose their public address. */
async function stageIncident(stack) {
  const services = await Promise.all(["lifecycle", "fleet"].map(stack.serve));
  await stack.fill("arena", SERVERS);
  services.push(await stack.serve("migration"));
  await stack.joined(async (context) => {
    const servers = () => [...context.reader.state.all("gs")];
    const allocated = ({ key }, match) => ({
      type: "Allocated",
      entity: key,
      via: "allocator",
      labels: { match: `m${match}` },
    });
    await commitAll(context, servers().slice(0, MATCHES).map(allocated));
    const replaced = NODES.slice(0, 2).map((node) => ({ ...node, uid: `new-${node.uid}` }));
    const withoutPublicAddress = NODES.slice(2, 5).map((node) => ({ ...node, addresses: node.addresses.slice(0, 1) }));
    for (const node of [...replaced, ...withoutPublicAddress])
      await context.writer.commit(observeNode, { ...node, version: "2" });
    const isOnOld = ({ placement }) => ["uid-0", "uid-1"].includes(placement?.nodeUid);
    await until(() => !servers().some(isOnOld) && servers().some(({ suspicion }) => suspicion), "the verdicts");
    await stack.settle();
  });
  await Promise.all(services.map(({ stop }) => stop()));
}

async function median(action) {
  const times = [];
  for (let round = 0; round < REPEATS; round++) times.push(await action(round));
  return times.sort((a, b) => a - b)[REPEATS >> 1];
}

/** The time, measured in the page, from an action to the frame after the one in which its answer is on show. */
const reactionMs = (page, selector, value, shows) =>
  page.evaluate(
    async ([selector, value, shows]) => {
      const startMs = performance.now();
      const element = document.querySelector(selector);
      if (value === null) element.click();
      else {
        element.value = element.type === "range" ? element.max * value : value;
        element.dispatchEvent(new Event("input", { bubbles: true }));
      }
      do await new Promise(requestAnimationFrame);
      while (!document.querySelector(shows) || document.querySelector('[aria-busy="true"]'));
      await new Promise(requestAnimationFrame);
      return performance.now() - startMs;
    },
    [selector, value, shows],
  );

async function measureInteractions(page) {
  const open = (view, shows) => reactionMs(page, `nav a[href^="#/${view}"]`, null, shows);
  const slide = (shows) => median((round) => reactionMs(page, "[type=range]", 0.999 - round / 50, shows));
  const timelineMs = await median(async () => {
    await open("overview", ".tiles");
    return open("timeline", ".lanes");
  });
  const verdictMs = await median(async () => {
    const ms = await reactionMs(page, 'a.mark[data-kind="verdict"]', null, ".evidence");
    await page.getByRole("button", { name: "Close" }).click();
    return ms;
  });
  const sliderMs = await slide(".lanes");
  await open("search", "tbody");
  const searchMs = await median((round) => reactionMs(page, ".top-bar input", `m1234${round}`, "tbody"));
  return { timelineMs, verdictMs, sliderMs, searchMs };
}

async function measureLive(stack, page, { pid, endpoints: { api } }) {
  const token = stack.settings["api.token"];
  const result = {};
  result.apiMs = await slowestCall(`${api}/v1/nodes/node-9`, token, async () => {
    result.firstMs = await timed(async () => {
      await page.goto(`${api}/#token=${token}`);
      await page.locator(".tiles").waitFor();
    });
    await page.getByRole("link", { name: "What-if" }).click();
    result.whatIfMs = await timed(async () => {
      await page.getByRole("button", { name: "Try Agones's rule" }).click();
      await page.getByText("Matches lost").waitFor();
    });
  });
  result.loadMs = await median(async () => {
    await page.goto("about:blank");
    return timed(async () => {
      await page.goto(api);
      await page.waitForFunction(() => document.querySelector(".tiles"));
    });
  });
  const child = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim();
  return { ...result, ...(await measureInteractions(page)), megabytes: megabytes(child, "VmHWM") };
}

async function measureFile(stack, page, { endpoints: { api } }) {
  const file = join(stack.directory, "incident.html");
  const env = { ...process.env, MATCHYARD_SERVER: api, MATCHYARD_TOKEN: stack.settings["api.token"] };
  await promisify(execFile)(process.execPath, [MAIN, "replay", "--html", file], { env });
  const loadMs = await timed(async () => {
    await page.goto(pathToFileURL(file).href);
    await page.waitForFunction(() => document.querySelector(".lanes"));
  });
  return { loadMs, megabytes: statSync(file).size / 2 ** 20, ...(await measureInteractions(page)) };
}

export const inChromium = () =>
  Stack.with(async (stack) => {
    await stageIncident(stack);
    const api = await stack.serve("api");
    const browser = await launchChromium();
    try {
      const page = await browser.newPage({ viewport: { width: 1360, height: 900 }, bypassCSP: true });
      page.setDefaultTimeout(300_000);
      const served = await measureLive(stack, page, api);
      for (const view of process.env.SCREENSHOTS ? ["overview", "timeline"] : []) {
        await page.goto(`${api.endpoints.api}/#/${view}`);
        await page.locator(view === "overview" ? ".tiles" : ".lanes").waitFor();
        await page.screenshot({ path: join(process.env.SCREENSHOTS, `large-${view}.png`) });
      }
      await page.goto("about:blank");
      return { served, file: await measureFile(stack, page, api) };
    } finally {
      await browser.close();
    }
  });
