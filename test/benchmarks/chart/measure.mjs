// Installs a chart and takes every measure on it. It runs inside the private cluster's network:
//   node measure.mjs CHART [KEY=VALUE…]
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Host } from "../../../dist/services/tools/launcher/host.js";
import { KubeClient } from "../../../dist/shared/kube/client.js";
import { createLogger } from "../../../dist/shared/service/logger.js";
import { DEFAULT_SETTINGS } from "../../../dist/shared/settings/settings.js";
import { runLoad } from "../load.mjs";
import { readyAgain, timed } from "../stack.mjs";
import { allocatorUrl, cpuMeter, install, natsSettings, privateMemory, processes } from "./release.mjs";
import { admitting, allShowReady, createServers, FLEET, showAllocated } from "./servers.mjs";

const BURSTS = 4;
const BURST = 1_000;
const LONE_CALLS = 200;
/** Calls that are this far apart make no burst, so no reader pauses for them. */
const SPACED_GAP_MS = 100;
const SPACED_CALLS = 100;
const SERVERS = BURSTS * BURST + LONE_CALLS;
const CREATORS = 16;
const CALLERS = 50;
const START_SETTLES_MS = 15_000;
/** Work that a control plane puts off still counts towards the cost of making the servers. */
const AFTERMATH_MS = 45_000;
/** Until then Events are still being written: up to 2,000 wait, and 25 go out each second. */
const IDLE_FROM_MS = 85_000;
const IDLE_MS = 30_000;
const SUSTAINED_SECONDS = 30;
const READY_AGAIN_EVERY_MS = 250;

export async function creation(client, all) {
  const used = cpuMeter(all);
  const readyMs = await timed(async () => {
    await createServers(client, SERVERS, CREATORS);
    await allShowReady(client);
  });
  await sleep(AFTERMATH_MS);
  return { readySeconds: readyMs / 1000, creationCpuSeconds: used() };
}

export async function idle(all) {
  const used = cpuMeter(all);
  await sleep(IDLE_MS);
  const shares = Object.entries(used()).map(([name, seconds]) => [name, (seconds * 1000 * 100) / IDLE_MS]);
  return Object.fromEntries(shares);
}

/** Each burst begins once every object shows the one before. */
async function bursts(client, url) {
  const results = [];
  for (let number = 1; number <= BURSTS; number++) {
    const load = await runLoad([url], { fleet: FLEET, callers: CALLERS, requests: BURST });
    const lagMs = await timed(() => showAllocated(client, load.names));
    results.push({ ...load, lagSeconds: lagMs / 1000 });
  }
  return results;
}

/** The pool would last for seconds. So a stand-in for the games writes `Readied` to the log for each Allocated server. */
export async function sustained(url) {
  const settings = { ...DEFAULT_SETTINGS, ...(await natsSettings()) };
  const host = await Host.open(settings, createLogger("error"), new AbortController().signal);
  let result;
  const play = async (context) => {
    await readyAgain(context);
    const load = runLoad([url], { fleet: FLEET, callers: CALLERS, seconds: SUSTAINED_SECONDS });
    while (!result) {
      result = await Promise.race([load, sleep(READY_AGAIN_EVERY_MS)]);
      await context.reader.catchUp();
      await readyAgain(context);
    }
    return { async stop() {} };
  };
  await host.start("benchmark", play, settings).finally(() => host.stop());
  return result;
}

async function spaced(client, url) {
  await allShowReady(client);
  return runLoad([url], { fleet: FLEET, callers: 1, requests: SPACED_CALLS, gapMs: SPACED_GAP_MS });
}

async function measure(chart, values) {
  await install(chart, values);
  const client = new KubeClient({ "kube.config": "" });
  await admitting(client);
  await sleep(START_SETTLES_MS);
  const all = await processes();
  const emptyMemory = privateMemory(all);
  const created = await creation(client, all);
  const fullMemory = privateMemory(all);
  await sleep(IDLE_FROM_MS - AFTERMATH_MS);
  const idlePercent = await idle(all);
  const url = await allocatorUrl();
  const loads = {
    bursts: await bursts(client, url),
    lone: await runLoad([url], { fleet: FLEET, callers: 1, requests: LONE_CALLS }),
    sustained: await sustained(url),
    spaced: await spaced(client, url),
  };
  client.close();
  return { pods: all.length, emptyMemory, fullMemory, idlePercent, ...created, ...loads };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [chart, ...values] = process.argv.slice(2);
  const withoutNames = (key, value) => (key === "names" ? undefined : value);
  console.log(JSON.stringify(await measure(chart, values), withoutNames));
}
