// `npm run bench [-- NAME…]`. docs/design/performance.md explains each measure.
import { cpus } from "node:os";
import { loneCalls, oneAllocator, sharedPort, twoAllocators } from "./allocation.mjs";
import { backtests, describeBacktests } from "./backtest.mjs";
import { compareCharts } from "./chart/compare.mjs";
import { inChromium } from "./console.mjs";
import { describeExplain, explainAmongOthers } from "./explain.mjs";
import { withKubernetes } from "./kubernetes.mjs";
import { millionMatches } from "./matches.mjs";
import { large, small } from "./size.mjs";

const MEASURES = {
  kubernetes: withKubernetes,
  one: oneAllocator,
  shared: sharedPort,
  two: twoAllocators,
  lone: loneCalls,
  small,
  large,
  console: inChromium,
  matches: millionMatches,
  explain: explainAmongOthers,
  backtest: backtests,
};

const shown = (value) => Number(value.toPrecision(3)).toLocaleString("en");
const times = (value, base) => (base ? `, ${shown(value / base)} ×` : "");
const load = (result, base, what) =>
  `${shown(result.perSecond)}/s${times(result.perSecond, base)}${base ? ` ${what}` : ""}; p50 ${shown(result.p50Ms)} ms, p99 ${shown(result.p99Ms)} ms; ${result.errors} errors, ${result.repeats} handed out twice`;
const usage = ({ seconds, megabytes }) => `${shown(seconds)} s, ${shown(megabytes)} MB`;

const reactions = ({ timelineMs, sliderMs, searchMs, verdictMs }) =>
  `timeline ${shown(timelineMs)} ms, slider ${shown(sliderMs)} ms, search ${shown(searchMs)} ms, evidence ${shown(verdictMs)} ms`;

const results = {};
const REPORTS = {
  backtest: describeBacktests,
  explain: describeExplain,
  kubernetes: ({ burst, updatesPerSecond }) => ({
    "Baseline: GameServer updates on a bare API server": `${shown(updatesPerSecond)}/s`,
    "A burst of 1,000 with Kubernetes attached": `${load(burst, updatesPerSecond, "baseline")}; status caught up ${shown(burst.catchUpSeconds)} s later`,
  }),
  one: (one) => ({
    "10,000 allocations by 50 callers": load(one, results.kubernetes?.updatesPerSecond, "baseline"),
    "CPU per allocation, µs": Object.entries(one.cpuMicroseconds)
      .map(([name, used]) => `${name} ${shown(used)}`)
      .join(", "),
  }),
  shared: (shared) => ({
    "The same on a TLS port shared with REST": `${load(shared, results.one?.perSecond, "one")}; allocator ${shown(shared.cpuMicroseconds.allocator)} µs`,
  }),
  two: (two) => ({ "The same through two allocators": load(two, results.one?.perSecond, "one") }),
  lone: (lone) => ({
    "A lone allocation; SDK Ready to allocatable": `p50 ${shown(lone.allocationMs)} ms; p50 ${shown(lone.readyMs)} ms`,
    "A sidecar's private memory": `${shown(lone.sidecarMegabytes)} MB connected, ${shown(lone.busySidecarMegabytes)} MB after 600 matches`,
    "An idle stack": `${shown(lone.idleCorePercent)}% of a core, ${lone.idleRecords} new records`,
  }),
  small: (cost) => ({
    "CPU at 5,000 servers": `allocation ${shown(cost.allocationMicroseconds)} µs, event ${shown(cost.eventMicroseconds)} µs`,
  }),
  large: ({ allocationMicroseconds: allocation, eventMicroseconds: event, fromLog, fromSnapshot, replay }) => ({
    "CPU at 50,000 servers": `allocation ${shown(allocation)} µs${times(allocation, results.small?.allocationMicroseconds)}; event ${shown(event)} µs${times(event, results.small?.eventMicroseconds)}`,
    "A start with 50,000 servers and 1,000,000 events": `${usage(fromSnapshot)} from a snapshot; ${usage(fromLog)} without`,
    "Replay from a file": `${shown(replay.events / replay.seconds)} events/s; ${shown(replay.earlier.megabytes)} MB after ${shown(replay.earlier.events)} events, ${shown(replay.megabytes)} MB after ${shown(replay.events)}`,
  }),
  matches: ({ hourMs, hourPageMs, labelMs, labelCpuSeconds, slowestCallMs, indexMegabytes, api, archivist }) => ({
    "A search among 1,000,000 matches": `the last hour by label ${shown(hourMs)} ms just after the api's start, a page of 1,000 ${shown(hourPageMs)} ms; all of retention by label ${shown(labelMs / 1000)} s (${shown(labelCpuSeconds)} s of CPU), the api's slowest call meanwhile ${shown(slowestCallMs)} ms`,
    "Memory with 1,000,000 matches": `api ${shown(api.started)} MB at its start, peak ${shown(api.peak)} MB; archivist peak ${shown(archivist.earlier)} MB after 250,000, ${shown(archivist.peak)} MB after all; the index takes ${shown(indexMegabytes)} MB in NATS`,
  }),
  console: ({ served, file }) => ({
    "The console with 50,000 servers": `page load ${shown(served.loadMs)} ms, ${reactions(served)}`,
    "Its first visit; a what-if": `${shown(served.firstMs / 1000)} s; ${shown(served.whatIfMs / 1000)} s. Peak ${shown(served.megabytes)} MB; the api's slowest call meanwhile ${shown(served.apiMs)} ms`,
    "The same as a file": `${shown(file.megabytes)} MB, opens in ${shown(file.loadMs / 1000)} s; ${reactions(file)}`,
  }),
};

async function measureProcesses(names) {
  const unknown = names.find((name) => !Object.hasOwn(MEASURES, name));
  if (unknown) {
    throw new Error(
      `there is no measure ${unknown}; give chart by itself, or any of ${Object.keys(MEASURES).join(", ")}`,
    );
  }
  console.log("\n| Measure | Result |\n| --- | --- |");
  for (const name of names) {
    results[name] = await MEASURES[name]();
    for (const [measure, result] of Object.entries(REPORTS[name](results[name])))
      console.log(`| ${measure} | ${result} |`);
  }
}

const args = process.argv.slice(2);
console.log(`${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}`);
if (args[0] === "chart") await compareCharts(args.slice(1));
else await measureProcesses(args.length > 0 ? args : Object.keys(MEASURES));
