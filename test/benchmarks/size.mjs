// Measures how CPU and memory grow with the number of servers and with the length of the history.

import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { runLoad } from "./load.mjs";
import { commitAll, cpuSeconds, MAIN, megabytes, readyAgain, Stack, until } from "./stack.mjs";

const ALLOCATIONS_PER_ROUND = 2_500;
const TOTAL_EVENTS = 1_000_000;
/** GameServerCreated, PortsAssigned, AddressAssigned, and the five of the simulated runtime. */
const EVENTS_TO_READY = 8;
/** Allocated, Readied and MatchEnded. */
const EVENTS_PER_MATCH = 3;

/** CPU for one allocation in the allocator, and for its event in the services that only follow. */
async function measureCpu(stack, followers) {
  const allocator = await stack.serve("allocator");
  const averageCpuSeconds = (processes) =>
    processes.reduce((sum, { pid }) => sum + cpuSeconds(pid), 0) / processes.length;
  const total = { allocationMicroseconds: 0, eventMicroseconds: 0 };
  const warmUps = 2;
  const rounds = 4;
  const microsecondsEach = (seconds) => (seconds * 1e6) / (ALLOCATIONS_PER_ROUND * rounds);
  await stack.joined(async (context) => {
    for (let round = -warmUps; round < rounds; round++) {
      await stack.settle();
      const allocatorBefore = cpuSeconds(allocator.pid);
      const followersBefore = averageCpuSeconds(followers);
      await runLoad([`http://${allocator.endpoints.allocatorGrpc}`], {
        fleet: "arena",
        callers: 50,
        requests: ALLOCATIONS_PER_ROUND,
      });
      await stack.settle();
      if (round >= 0) {
        total.allocationMicroseconds += microsecondsEach(cpuSeconds(allocator.pid) - allocatorBefore);
        total.eventMicroseconds += microsecondsEach(averageCpuSeconds(followers) - followersBefore);
      }
      await context.reader.catchUp();
      await readyAgain(context);
    }
  });
  await allocator.stop();
  return { ...total, events: (warmUps + rounds) * ALLOCATIONS_PER_ROUND * EVENTS_PER_MATCH };
}

async function measureCpuWithFleet(stack, servers) {
  const followers = await Promise.all(["lifecycle", "fleet"].map(stack.serve));
  await stack.fill("arena", servers);
  const cost = await measureCpu(stack, followers);
  await Promise.all(followers.map(({ stop }) => stop()));
  return cost;
}

export const small = () => Stack.with((stack) => measureCpuWithFleet(stack, 5_000));

async function timedStart(stack) {
  const startMs = performance.now();
  const { pid, stop } = await stack.serve("allocator");
  const result = { seconds: (performance.now() - startMs) / 1000, megabytes: megabytes(pid, "VmHWM") };
  await stop();
  return result;
}

const runNode = (args, env = {}) =>
  promisify(execFile)(process.execPath, args, { env: { ...process.env, ...env }, maxBuffer: 2 ** 30 });
const REPORT_PEAK = "data:text/javascript,process.on('exit',()=>console.error(process.resourceUsage().maxRSS))";

async function timedReplay(file, position) {
  const startMs = performance.now();
  // The namespace has no servers, so that printing 50,000 rows is not measured.
  const { stderr } = await runNode([
    "--import",
    REPORT_PEAK,
    MAIN,
    "replay",
    file,
    "-n",
    "none",
    "--at",
    String(position),
  ]);
  return { seconds: (performance.now() - startMs) / 1000, megabytes: Number(stderr) / 1024 };
}

export const large = () =>
  Stack.with(async (stack) => {
    const servers = 50_000;
    const cost = await measureCpuWithFleet(stack, servers);
    let events = servers * EVENTS_TO_READY + cost.events;
    const { early, last } = await stack.joined(async (context) => {
      const { state } = context.reader;
      const start = { position: state.position, events };
      const keys = Array.from(state.all("gs"), ({ key }) => key).slice(0, 10_000);
      for (; events < TOTAL_EVENTS; events += keys.length * EVENTS_PER_MATCH) {
        await commitAll(
          context,
          keys.map((entity) => ({ type: "Allocated", entity, via: "allocator" })),
        );
        await readyAgain(context);
      }
      return { early: start, last: { position: state.position, events } };
    });
    const fromLog = await timedStart(stack);
    const archivist = await stack.spawn("archivist", ["serve", "archivist", "--set", "archivist.snapshotRecords=1"]);
    await stack.joined(({ reader, snapshots }) =>
      until(async () => (await snapshots.list(reader.state.logId)).length > 0, "a snapshot"),
    );
    await archivist.stop();
    const fromSnapshot = await timedStart(stack);
    const api = await stack.serve("api");
    const file = join(stack.directory, "history.gz");
    await runNode([MAIN, "export", file], {
      MATCHYARD_SERVER: api.endpoints.api,
      MATCHYARD_TOKEN: stack.settings["api.token"],
    });
    await api.stop();
    const earlierReplay = await timedReplay(file, early.position);
    const fullReplay = await timedReplay(file, last.position);
    return {
      ...cost,
      fromLog,
      fromSnapshot,
      replay: { ...fullReplay, events: last.events, earlier: { ...earlierReplay, events: early.events } },
    };
  });
