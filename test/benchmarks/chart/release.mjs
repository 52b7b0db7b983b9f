// One installed release of the chart: its processes, what they cost, and how to reach them.
import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { megabytes } from "../stack.mjs";

const SYSTEM = "matchyard-system";
const VALUES = fileURLToPath(new URL("values.yaml", import.meta.url));
const run = promisify(execFile);

async function get(...args) {
  const { stdout } = await run("kubectl", ["get", "-n", SYSTEM, "-o", "json", ...args], { maxBuffer: Infinity });
  return JSON.parse(stdout);
}

/** `values` are further `KEY=VALUE`s for Helm. */
export async function install(chart, values) {
  const sets = values.flatMap((value) => ["--set", value]);
  const where = ["--namespace", SYSTEM, "--create-namespace"];
  await run("helm", ["install", "matchyard", chart, ...where, "-f", VALUES, ...sets, "--wait", "--timeout=5m"]);
}

function cgroupsOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/cgroup`, "utf8");
  } catch {
    // The process has ended since /proc was listed.
    return "";
  }
}

/** The process of each of the release's containers, NATS included. Each has a `name` and a `pid`. */
export async function processes() {
  const { items } = await get("pods");
  const pids = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  return items.map(({ metadata, status }) => {
    const [{ name, containerID }] = status.containerStatuses;
    const pid = pids.find((candidate) => cgroupsOf(candidate).includes(containerID.split("//")[1]));
    if (!pid) throw new Error(`the pod ${metadata.name} has no process`);
    return { name, pid };
  });
}

/** The scheduler's count is in nanoseconds. /proc/PID/stat has ticks of 10 ms, which an idle service rarely fills. */
function cpuSeconds(pid) {
  const threads = readdirSync(`/proc/${pid}/task`);
  const nanoseconds = threads.map((id) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${id}/schedstat`, "utf8"), 10),
  );
  return nanoseconds.reduce((sum, used) => sum + used, 0) / 1e9;
}

/** Adds up a figure for each name, over its replicas. */
function byName(all, figureOf) {
  const sums = {};
  for (const one of all) sums[one.name] = (sums[one.name] ?? 0) + figureOf(one);
  return sums;
}

export const total = (figures) => Object.values(figures).reduce((sum, figure) => sum + figure, 0);

export const privateMemory = (all) => byName(all, ({ pid }) => megabytes(pid, "RssAnon"));

/** Returns a function that gives the seconds of CPU that have been used since. */
export function cpuMeter(all) {
  const before = new Map(all.map(({ pid }) => [pid, cpuSeconds(pid)]));
  return () => byName(all, ({ pid }) => cpuSeconds(pid) - before.get(pid));
}

/** Through the Service, as matchmakers connect. */
export async function allocatorUrl() {
  const { spec } = await get("service", "agones-allocator");
  return `http://${spec.clusterIP}:${spec.ports[0].port}`;
}

export async function natsSettings() {
  const [{ spec }, { data }] = await Promise.all([get("service", "matchyard-nats"), get("secret", "matchyard-nats")]);
  return { "nats.url": `nats://${spec.clusterIP}:4222`, "nats.token": atob(data.token) };
}
