// How faithful the back-test is, and what it finds for the CSV files in `DEMAND`, which is a list like PATH.
// `START_SECONDS` is a list of start times with commas, and `PART=stack` or `PART=files` runs only that part.
import { execFile, spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { openRecording } from "../../dist/services/tools/cli/recordings.js";
import { changesOf, foldRecord } from "../../dist/shared/log/fold.js";
import { Random } from "../../dist/shared/support/random.js";
import { fleetManifest, MAIN, until } from "./stack.mjs";

const GAME = fileURLToPath(new URL("../../dist/infra/example/game.js", import.meta.url));
const PLAY_SECONDS = 90;
const REQUESTS = 40;
const LOADING_SECONDS = 3;
const BUFFER = 3;

const matchyard = async (...args) => (await promisify(execFile)(process.execPath, [MAIN, ...args])).stdout;
const backtest = async (...args) => JSON.parse(await matchyard("backtest", ...args, "-o", "json")).results;
const range = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index);
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / Math.max(1, values.length);

const autoscaler = (name, buffer, annotations = {}) => ({
  apiVersion: "autoscaling.agones.dev/v1",
  kind: "FleetAutoscaler",
  metadata: { name, annotations },
  spec: { fleetName: "arena", policy: { type: "Buffer", buffer: { maxReplicas: 10_000, ...buffer } } },
});

function save(folder, name, content) {
  writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content));
  return join(folder, name);
}

function madeUpDemand() {
  const random = new Random("demand");
  return range(1, REQUESTS)
    .map(() => ({ timeMs: random.below(PLAY_SECONDS * 1000), lengthMs: 5_000 + random.below(10_000) }))
    .sort((a, b) => a.timeMs - b.timeMs);
}

/** The example game, after a pause that stands for loading a map. */
function slowFleet() {
  const fleet = fleetManifest("arena", 0);
  const [game] = fleet.spec.template.spec.template.spec.containers;
  game.command = ["sh", "-c", `sleep ${LOADING_SECONDS}; exec "$0" "$1"`, process.execPath, GAME];
  return fleet;
}

async function playMatch(allocatorUrl, { timeMs, lengthMs }) {
  await sleep(timeMs);
  const response = await fetch(`${allocatorUrl}/gameserverallocation`, {
    method: "POST",
    headers: { "matchyard-wait-seconds": "60" },
    body: JSON.stringify({
      namespace: "default",
      gameServerSelectors: [{ matchLabels: { "agones.dev/fleet": "arena" } }],
    }),
  });
  if (!response.ok) throw new Error(`an allocation failed: ${await response.text()}`);
  const { address, ports } = await response.json();
  await sleep(lengthMs);
  const socket = createSocket("udp4");
  await promisify(socket.send.bind(socket))("EXIT", ports[0].port, address);
  socket.close();
}

/** What the stack's own log says of the time between two moments. It shares no code with the back-test's counting. */
async function measureLog(data, fromMs, toMs) {
  const { base: state, records } = await openRecording(undefined, { data });
  const totals = { missed: 0, waitMs: 0, idleMs: 0, serversStarted: 0 };
  const startsMs = [];
  for await (const record of records) {
    const ready = [...state.all("gs")].filter((server) => server.state === "Ready").length;
    totals.idleMs += ready * Math.max(0, Math.min(record.timeMs, toMs) - Math.max(state.timeMs, fromMs));
    for (const { event, before } of changesOf(foldRecord(state, record))) {
      if (event.type === "GameServerCreated" && record.timeMs >= fromMs && record.timeMs <= toMs) {
        totals.serversStarted += 1;
      }
      if (event.type === "Readied" && before.createdMs >= fromMs) startsMs.push(record.timeMs - before.createdMs);
      if (event.type !== "UnmetDemandCounted") continue;
      totals.missed += event.missed;
      totals.waitMs += event.totalWaitMs;
    }
  }
  const { missed, waitMs, idleMs, serversStarted } = totals;
  const meanWaitSeconds = waitMs / 1000 / Math.max(1, missed);
  const result = { requests: REQUESTS, missed, meanWaitSeconds, idleServerHours: idleMs / 3_600_000, serversStarted };
  return { result, startSeconds: (mean(startsMs) / 1000).toFixed(2) };
}

async function faithfulness(folder) {
  const data = join(folder, "data");
  const demand = madeUpDemand();
  const manifests = save(folder, "arena.json", [slowFleet(), autoscaler("buffer", { bufferSize: BUFFER })]);
  const up = spawn(process.execPath, [MAIN, "up", "--data", data, "--any-ports", "-f", manifests], { stdio: "ignore" });
  const closed = once(up, "close");
  try {
    await until(() => existsSync(join(data, "endpoints.json")), "the stack", 60_000);
    const { api, token, allocatorHttp } = JSON.parse(readFileSync(join(data, "endpoints.json"), "utf8"));
    const readFleet = async () =>
      (await fetch(`${api}/v1/fleets/arena`, { headers: { authorization: `Bearer ${token}` } })).json();
    await until(async () => (await readFleet()).status?.readyReplicas === BUFFER, "the buffer", 60_000);
    const startMs = Date.now();
    await Promise.all(demand.map((request) => playMatch(allocatorHttp, request)));

    const { result, startSeconds } = await measureLog(data, startMs + demand[0].timeMs, startMs + demand.at(-1).timeMs);
    const rows = demand.map(({ timeMs, lengthMs }) => `${(startMs + timeMs) / 1000},${lengthMs / 1000}`);
    const csv = save(folder, "demand.csv", ["start,duration", ...rows].join("\n"));
    const [fromCsv] = await backtest("--demand", csv, "-f", manifests, "--start-seconds", startSeconds);
    const [fromHistory] = await backtest("--data", data, "-f", manifests);
    return {
      "A real stack": result,
      [`The back-test of the same CSV file, at the mean start time of ${startSeconds} s`]: fromCsv,
      "The back-test of that stack's history": fromHistory,
    };
  } finally {
    up.kill("SIGINT");
    await closed;
  }
}

/** The least of 1 to `most` that passes, given that all above it do too. */
async function leastPassing(most, passes) {
  let low = 1;
  let high = most;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (await passes(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

const missesLittle = ({ missed, requests }) => missed <= requests / 100;

/** A larger buffer misses less and idles more, so the best of each kind is the least that misses at most 1%. */
async function comparePolicies(folder, file, startSeconds) {
  const tried = new Map();
  const run = async (name, buffer, annotations) => {
    if (tried.has(name)) return tried.get(name);
    const candidate = save(folder, "candidate.json", autoscaler(name, buffer, annotations));
    const flags = ["--demand", file, "-f", candidate, "--start-seconds", startSeconds, "--warm-up", "24h"];
    const [result] = await backtest(...flags);
    return tried.set(name, result).get(name);
  };
  const bestOf = async (runSize) => runSize(await leastPassing(32, async (size) => missesLittle(await runSize(size))));

  const startMs = performance.now();
  const fixed = await bestOf((bufferSize) => run(`fixed-${bufferSize}`, { bufferSize }));
  const percentages = [];
  for (const minReplicas of (process.env.MIN_REPLICAS ?? "1,20,40").split(",").map(Number)) {
    const runSize = (size) => run(`percent-${size}-min-${minReplicas}`, { bufferSize: `${size}%`, minReplicas });
    percentages.push(await bestOf(runSize));
  }
  const [percentage] = percentages.filter(missesLittle).sort((a, b) => a.idleServerHours - b.idleServerHours);
  const target = await run("target-99", { bufferSize: 1 }, { "matchyard.dev/availability-target": "99%" });
  const secondsEach = (performance.now() - startMs) / 1000 / tried.size;
  return { rivals: [fixed, percentage].filter((each) => each && missesLittle(each)), target, secondsEach };
}

export async function backtests() {
  const { DEMAND = "", START_SECONDS = "60", PART } = process.env;
  const folder = mkdtempSync(join(tmpdir(), "matchyard-bench-"));
  try {
    const played = PART === "files" ? {} : await faithfulness(folder);
    const compared = {};
    for (const file of PART === "stack" ? [] : DEMAND.split(delimiter).filter(Boolean)) {
      for (const seconds of START_SECONDS.split(",")) {
        compared[`${basename(file)}, ${seconds} s to start`] = await comparePolicies(folder, file, seconds);
      }
    }
    return { played, compared };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const describePlay = ({ requests, missed, meanWaitSeconds, idleServerHours, serversStarted }) =>
  `${missed} of ${requests} missed, mean wait ${meanWaitSeconds.toFixed(2)} s, ${(idleServerHours * 3600).toFixed(1)} idle server-seconds, ${serversStarted} servers started`;

function describeComparison({ rivals, target, secondsEach }) {
  const figures = ({ name, requests, missed, idleServerHours }) =>
    `${name}: ${idleServerHours.toFixed(0)} idle hours, ${((100 * missed) / requests).toFixed(2)}% missed`;
  const saving = ({ idleServerHours }) => (100 * (1 - target.idleServerHours / idleServerHours)).toFixed(1);
  const ofRivals = rivals.map((rival) => `${figures(rival)} (the target idles ${saving(rival)}% less)`);
  return [figures(target), ...ofRivals, `${secondsEach.toFixed(1)} s a run`].join("; ");
}

export const describeBacktests = ({ played, compared }) =>
  Object.fromEntries([
    ...Object.entries(played).map(([name, result]) => [name, describePlay(result)]),
    ...Object.entries(compared).map(([name, comparison]) => [name, describeComparison(comparison)]),
  ]);
