import { appendFileSync, closeSync, openSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { processTable } from "../../shared/local/process-table.ts";
import { STREAM } from "../../shared/log/nats-log.ts";
import { linesTo } from "../../shared/service/logger.ts";
import { fromFleet, NO_CAPACITY, restAllocator } from "../support/allocation.ts";
import { exampleFleet } from "../support/fleets.ts";
import { temporaryFolder } from "../support/folders.ts";
import { say } from "../support/game.ts";
import { seriesOf } from "../support/metrics.ts";
import { startNatsCluster } from "../support/nats-cluster.ts";
import { joinLog } from "../support/services.ts";
import { smallDisk } from "../support/small-disk.ts";
import { readyServers, startStack } from "../support/stack.ts";
import { givenEvents, readyServer } from "../support/world.ts";

/** A file's last page takes a few more bytes, however full the disk is. */
const MORE_THAN_A_PAGE = "x".repeat(10_000);

const readiness = async ({ endpoints }) => (await fetch(new URL("/ready", endpoints.metrics))).text();

/** A stack with three servers, one of them in a match, and a record of what its clients were told. */
async function startMatch(options) {
  const stack = await startStack({ files: [exampleFleet("arena", 3)], ...options });
  await expect.poll(() => readyServers(stack)).toHaveLength(3);
  const told = { tickets: [], labels: {} };
  async function allocate(ticket) {
    const metadata = { labels: { ticket }, annotations: { notes: MORE_THAN_A_PAGE } };
    const answer = await restAllocator(stack.endpoints)({ ...fromFleet("arena"), metadata });
    if (answer.reply) told.tickets.push([answer.reply.gameServerName, ticket]);
    return answer;
  }
  const { gameServerName: name, address, ports } = (await allocate("before")).reply;
  const tell = (text) => say(address, ports[0].port, text, { tries: 1, resendMs: 90_000 });
  async function label(key) {
    expect(await tell(`LABEL ${key} kept`)).toBe(`ACK: LABEL ${key} kept`);
    told.labels[`agones.dev/sdk-${key}`] = "kept";
  }
  await label("before");
  const pods = join(stack.data, "runtime/pods");
  const pod = join(pods, String(readdirSync(pods).find((folder) => folder.includes(name))));
  const { game, sidecar } = JSON.parse(readFileSync(join(pod, "pod.json"), "utf8"));

  async function expectNothingLost() {
    await expect.poll(() => readiness(stack)).toBe("ok\n");
    await label("after");
    expect(await allocate("after")).toMatchObject({ code: 0 });
    // The refused allocation may have taken the third server.
    await allocate("spare");
    expect(await allocate("none")).toMatchObject({ code: NO_CAPACITY });
    const labelsOf = async (server) => (await stack.get(`gs/${server}`)).metadata.labels;
    await expect.poll(() => labelsOf(name)).toMatchObject(told.labels);
    const { items } = await stack.get("gs");
    expect(items.map(({ status }) => status.state)).toEqual(Array(3).fill("Allocated"));
    const tickets = items.map(({ metadata }) => [metadata.name, metadata.labels.ticket]);
    expect(tickets).toEqual(expect.arrayContaining(told.tickets));
    expect([game, sidecar].map(({ pid }) => processTable.find(pid))).toMatchObject([game, sidecar]);
    expect(stack.output.stderr).not.toContain("damaged");
    const verified = await stack.cli("replay", "--verify");
    expect(verified.code, verified.stdout + verified.stderr).toBe(0);
  }
  return { stack, name, pod, allocate, tell, label, expectNothingLost };
}

test("`up` outlives a full disk under NATS, its logs and its sidecars, and goes on once there is room", async () => {
  const disk = await smallDisk(16);
  const { stack, name, pod, allocate, tell, label, expectNothingLost } = await startMatch({
    data: join(disk.path, "data"),
  });
  onTestFinished(disk.makeRoom);
  const { matchyard_store_budget_bytes: budgetBytes } = seriesOf(await (await fetch(stack.endpoints.metrics)).text());
  expect(budgetBytes / 2 ** 20).toBeCloseTo(16 * 0.75 * 0.5, 0);
  // So that the sidecar's next line needs a page of its own.
  const sidecarLog = join(pod, "sidecar.log");
  appendFileSync(sidecarLog, "\n".repeat(4096 - (statSync(sidecarLog).size % 4096)));
  disk.fill();

  const advice = /stores nothing; its disk may be full. Make room/;
  const refusal = allocate("refused");
  const unstored = tell(`ANNOTATION notes ${MORE_THAN_A_PAGE}`);
  await expect.poll(() => readiness(stack)).toMatch(advice);
  await expect.poll(() => stack.output.stderr).toMatch(advice);
  expect(await refusal).toMatchObject({ message: expect.stringMatching(advice) });
  expect(await tell("hello")).toBe("ACK: hello");
  // The allocation gave up long after the sidecar would have answered, had it been able to store the call.
  expect(await Promise.race([unstored, "waiting"])).toBe("waiting");
  disk.makeRoom();
  expect(await unstored).toMatch(/^ACK/);
  await expect.poll(() => readiness(stack)).toBe("ok\n");
  expect(stack.output.stderr).toContain("the disk was full and has room again");

  // This time NATS dies, and has no room to start.
  disk.fill();
  process.kill(stack.nats.pid(), "SIGKILL");
  const noRoom = /the disk of \S+ is full; make room/;
  await expect.poll(() => stack.output.stderr).toMatch(noRoom);
  await expect(startStack({ data: stack.data })).rejects.toThrow(noRoom);
  const during = label("during");
  expect(await tell("hello")).toBe("ACK: hello");

  disk.makeRoom();
  await during;
  await expectNothingLost();
  const { annotations } = (await stack.get(`gs/${name}`)).metadata;
  expect(annotations["agones.dev/sdk-notes"]).toBe(MORE_THAN_A_PAGE);
});

/** Each server is back before the next goes. No work resumes after the first, as the advice says. */
async function restartInTurn(servers) {
  for (const server of servers) {
    await server.kill();
    server.start();
    await expect.poll(server.said).toContain("Server is ready");
  }
}

async function expectAllCurrent({ reader }) {
  const { streams } = await reader.log.connection.jetstreamManager({ checkAPI: false, timeout: 2_000 });
  const followers = async () => (await streams.info(STREAM)).cluster.replicas.map(({ current }) => current);
  await expect.poll(followers, { interval: 250 }).toEqual([true, true]);
}

test("three NATS servers on a full disk switch JetStream off, and lose nothing if restarted as advised", async () => {
  const disk = await smallDisk(32);
  const nats = await startNatsCluster(undefined, { storeIn: disk.path });
  const { stack, allocate, label, expectNothingLost } = await startMatch({ set: nats.settings });
  const log = await joinLog(nats);
  disk.fill();

  // Which of the two messages it is depends on whether a server has time to name the cause.
  const advice = /restart each NATS server that ran out of room|out of room must be given more, and restarted/;
  const refusal = expect.poll(async () => (await allocate("refused")).message).toMatch(advice);
  await Promise.all([refusal, label("during")]);
  await expect.poll(() => readiness(stack)).toMatch(advice);
  await expect.poll(() => stack.output.stderr).toMatch(advice);

  disk.makeRoom();
  const switchedOff = Object.values(nats.servers).filter((server) => server.said().includes("will be DISABLED"));
  expect(switchedOff).not.toEqual([]);
  await restartInTurn(switchedOff);
  await expectAllCurrent(log);
  await expectNothingLost();
});

test("three NATS servers at max_file_store cannot be trimmed, and lose nothing if given more as advised", async () => {
  const limit = join(temporaryFolder(), "limit.conf");
  writeFileSync(limit, "LIMIT: 2MB\n");
  // NATS takes the path of an include from its configuration's folder, which lies beside this one.
  const include = `include "../${basename(dirname(limit))}/limit.conf"\n`;
  const edit = (text) => include + text.replace(/max_file_store: \w+/, "max_file_store: $LIMIT");
  const nats = await startNatsCluster(undefined, { edit });
  // The archivist is told of more room than there is, so it does not step in.
  const set = { ...nats.settings, "nats.storeBytes": 2 ** 30 };
  const { stack, label, expectNothingLost } = await startMatch({ set });
  const log = await joinLog(nats);
  const ballast = Buffer.from(
    JSON.stringify({ format: 1, log: log.state.logId, id: "b", commits: [] }).padEnd(2 ** 21),
  );
  await log.reader.log.append("b", ballast);
  await label("during");

  await expect.poll(() => readiness(stack)).toMatch(/set a higher max_file_store.*one server at a time|out of room/);
  await expect.poll(() => log.reader.log.head().catch(({ message }) => message)).toContain("has no leader");
  await expect(log.reader.log.trim(2)).rejects.toThrow();

  writeFileSync(limit, "LIMIT: 20MB\n");
  await restartInTurn(Object.values(nats.servers));
  await expectAllCurrent(log);
  await expectNothingLost();
});

test("a log file that had no room for long is written again", async () => {
  const disk = await smallDisk(4);
  const path = join(disk.path, "log");
  const file = openSync(path, "a");
  onTestFinished(() => closeSync(file));
  const logger = pino(linesTo(file));
  disk.fill();
  for (let line = 0; line < 200; line++) logger.info(MORE_THAN_A_PAGE);
  disk.makeRoom();
  for (const text of ["dropped", "written"]) logger.info({ notes: MORE_THAN_A_PAGE }, text);
  expect(readFileSync(path, "utf8").slice(-100)).toContain('"msg":"written"');
  expect(statSync(path).size).toBeLessThan(200 * MORE_THAN_A_PAGE.length);
});

/** Commits a quarter of a megabyte at a time, until `enough` says so. */
async function grow({ writer }, enough) {
  const annotations = { notes: "x".repeat(250_000) };
  const commits = [];
  while (!enough(commits.length)) {
    let done = false;
    const events = readyServer(`s${commits.length}`, { annotations });
    commits.push(writer.commit(givenEvents, events, { timeoutMs: 90_000 }).finally(() => (done = true)));
    await expect.poll(() => done || writer.notReadyReason).toBeTruthy();
  }
  return commits;
}

test("a NATS of ours that starts with little room uses all the room that is made later", async () => {
  const disk = await smallDisk(16);
  disk.fill(2 ** 20);
  const log = await joinLog(await startNatsCluster(["n1"], { storeIn: disk.path }));
  disk.makeRoom();
  await grow(log, (count) => count === 8 || log.writer.notReadyReason);
  expect(log.writer.notReadyReason).toBeUndefined();
});

test("a NATS without max_file_store keeps the limit that it chose at its start, so the advice is to restart it", async () => {
  const disk = await smallDisk(16);
  disk.fill(2 ** 20);
  const edit = (text) => text.replace(/, max_file_store: \w+/, "");
  const nats = await startNatsCluster(["n1"], { storeIn: disk.path, edit });
  const log = await joinLog(nats);
  disk.makeRoom();
  const commits = await grow(log, (count) => count === 8 || log.writer.notReadyReason);
  expect(log.writer.notReadyReason).toMatch(/storage of NATS is full.*max_file_store.*restart NATS/);

  await nats.kill();
  await nats.start();
  await Promise.all(commits);
  expect([...(await joinLog(nats)).state.all("gs")]).toHaveLength(commits.length);
});
