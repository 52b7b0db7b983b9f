// Measures whether `explain` for one server grows with the history of the others.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { CommitSegments } from "../../dist/shared/log/commit-segments.js";
import { gapsOf } from "../../dist/shared/log/match-ranges.js";
import { createLogger } from "../../dist/shared/service/logger.js";
import { commitAll, cpuSeconds, MAIN, readyAgain, Stack, until } from "./stack.mjs";

const SERVERS = 1_000;
/** A round is a match on each of the other servers. The first history has about 20,000 events, and the second 200,000. */
const ROUNDS = { short: 4, long: 64 };
const REPEATS = 5;
const REPORT_CPU = "data:text/javascript,process.on('exit',()=>console.error(JSON.stringify(process.cpuUsage())))";

const playRounds = (stack, rounds) =>
  stack.joined(async (context) => {
    const [subject, ...others] = Array.from(context.reader.state.all("gs"), ({ key }) => key).sort();
    const allocations = others.map((entity) => ({ type: "Allocated", entity, via: "allocator" }));
    for (let round = 0; round < rounds; round++) {
      await commitAll(context, allocations);
      await readyAgain(context);
    }
    return subject;
  });

/** Afterwards an api starts from a snapshot, and finds all of history in the stored index. */
async function archive(stack) {
  const archivist = await stack.spawn("archivist", ["serve", "archivist", "--set", "archivist.snapshotRecords=1"]);
  await stack.joined(async ({ reader: { state }, snapshots, nats }) => {
    const segments = new CommitSegments(nats, createLogger("error"));
    const history = { after: 0, through: state.position };
    await until(async () => (await snapshots.list(state.logId)).at(-1)?.position >= history.through, "a snapshot");
    await until(async () => gapsOf(history, await segments.list(state.logId)).length === 0, "the index");
  });
  await stack.settle();
  await archivist.stop();
}

/** The mean CPU time of one `explain`, in the command, the api and NATS together. */
async function cpuMsOfExplain(stack, server) {
  await archive(stack);
  const api = await stack.serve("api");
  await stack.settle();
  const env = { ...process.env, MATCHYARD_SERVER: api.endpoints.api, MATCHYARD_TOKEN: stack.settings["api.token"] };
  const args = ["--import", REPORT_CPU, MAIN, "explain", server.replace("/default", "")];
  const stackMs = () => stack.processes.reduce((sum, { pid }) => sum + cpuSeconds(pid) * 1000, 0);
  const beforeMs = stackMs();
  let commandMs = 0;
  for (let round = 0; round < REPEATS; round++) {
    const { user, system } = JSON.parse((await promisify(execFile)(process.execPath, args, { env })).stderr);
    commandMs += (user + system) / 1000;
  }
  const result = { commandMs: commandMs / REPEATS, stackMs: (stackMs() - beforeMs) / REPEATS };
  await api.stop();
  return result;
}

export const explainAmongOthers = () =>
  Stack.with(async (stack) => {
    const services = await Promise.all(["lifecycle", "fleet"].map(stack.serve));
    await stack.fill("arena", SERVERS);
    await Promise.all(services.map(({ stop }) => stop()));
    const short = await cpuMsOfExplain(stack, await playRounds(stack, ROUNDS.short));
    const long = await cpuMsOfExplain(stack, await playRounds(stack, ROUNDS.long - ROUNDS.short));
    return { short, long };
  });

export function describeExplain({ short, long }) {
  const total = ({ commandMs, stackMs }) => commandMs + stackMs;
  const parts = ({ commandMs, stackMs }) =>
    `${Math.round(commandMs)} ms in the command, ${Math.round(stackMs)} ms in the api and NATS`;
  const ratio = (total(long) / total(short)).toFixed(2);
  return {
    "CPU for `explain` of one server, among 20,000 events": parts(short),
    "The same among 200,000": `${parts(long)}; ${ratio} × in all`,
  };
}
