import { spawn } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { connect } from "nats";
import { expect, onTestFinished, test } from "vitest";
import { makeDataFolder } from "../../services/tools/launcher/up/data-folder.ts";
import { lockDataFolder } from "../../services/tools/launcher/up/lock.ts";
import { isRunning, processTable } from "../../shared/local/process-table.ts";
import { listen } from "../../shared/service/listen.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startNats } from "../support/nats.ts";
import { lastingPort } from "../support/ports.ts";
import { MAIN } from "../support/services.ts";
import { EXAMPLE_FLEET, launch, processesOf, readyServers, runProgram, startStack } from "../support/stack.ts";

const modeOf = (...path) => statSync(join(...path)).mode & 0o777;
const up = (data, ...flags) =>
  launch(process.execPath, [MAIN, "up", "--data", data, "--any-ports", ...flags], { data });

function expectNothingLeft(data) {
  expect(processesOf(data)).toEqual([]);
  expect(existsSync(join(data, "endpoints.json"))).toBe(false);
}

test("a stack is private, outlives its NATS, and leaves nothing after Ctrl-C", async () => {
  const data = join(temporaryFolder(), `it's "my" data`);
  const stack = await startStack({ data, files: [EXAMPLE_FLEET] });
  const { endpoints, nats, output } = stack;
  await expect.poll(() => readyServers(stack)).toHaveLength(2);
  expect(output.stderr).toBe("");

  expect(modeOf(data)).toBe(0o700);
  for (const file of ["endpoints.json", "secrets.json", "matchyard.log"]) expect(modeOf(data, file)).toBe(0o600);
  for (const address of [endpoints.api, endpoints.allocatorHttp, endpoints.allocatorGrpc, nats.url]) {
    expect(address).toMatch(/(^|\/\/)127\.0\.0\.1:\d+$/);
  }
  expect(await stack.cli("get", "gs", "--token", "wrong")).toMatchObject({ code: 1, stdout: "" });
  expect((await fetch(`${endpoints.api}/v1/apply`, { method: "POST" })).status).toBe(401);
  await expect(connect({ servers: nats.url })).rejects.toThrow("Authorization Violation");
  const pids = processesOf(data).map(({ pid }) => pid);
  const { stdout: commandLines } = await runProgram("ps", ["-ww", "-o", "args=", "-p", pids.join(",")]);
  expect(commandLines).toMatch(/nats-server.*sidecar/s);
  // The console's link is the one place where a token is shown, and it is the read-only one.
  const { readToken } = JSON.parse(readFileSync(join(data, "endpoints.json"), "utf8"));
  const shown =
    commandLines +
    output.stdout.replace(`/#token=${readToken}\n`, "") +
    readFileSync(join(data, "matchyard.log"), "utf8");
  const secrets = Object.values(JSON.parse(readFileSync(join(data, "secrets.json"), "utf8")));
  expect(secrets.map((secret) => shown.includes(secret))).toEqual([false, false, false, false]);

  const second = up(data);
  expect(await second.exited).toBe(1);
  expect(second.output.stderr).toContain(`(process ${stack.child.pid}) is already running`);

  const before = await readyServers(stack);
  process.kill(nats.pid(), "SIGKILL");
  await expect.poll(() => output.stderr).toContain('warn: nats-server ended; starting it again cause="SIGKILL"');
  await expect.poll(() => readyServers(stack)).toEqual(before);
  expect(await stack.cli("allocate")).toMatchObject({ code: 0 });

  expect(await stack.stop("SIGINT")).toBe(0);
  expectNothingLeft(data);
});

test("after kill -9 the next up clears the leftovers and refills the fleet", async () => {
  const first = await startStack({ files: [EXAMPLE_FLEET] });
  await expect.poll(() => readyServers(first)).toHaveLength(2);
  const dead = await readyServers(first);
  await first.stop("SIGKILL");
  const leftovers = processesOf(first.data);
  expect(leftovers.length).toBeGreaterThanOrEqual(5);

  const keptPort = join(first.data, "api.json");
  expect(`http://127.0.0.1:${JSON.parse(readFileSync(keptPort, "utf8")).port}`).toBe(first.endpoints.api);
  // The kernel chose that port, and may give it to another test at any moment.
  const port = await lastingPort();
  writeFileSync(keptPort, JSON.stringify({ port }));

  const next = await startStack({ data: first.data });
  expect(leftovers.filter(isRunning)).toEqual([]);
  expect((await readyServers(next)).filter((name) => dead.includes(name))).toEqual([]);
  expect(next.endpoints.token).toBe(first.endpoints.token);
  expect(next.endpoints.api, "--any-ports keeps the console's port").toBe(`http://127.0.0.1:${port}`);
  await expect.poll(() => readyServers(next)).toHaveLength(2);

  expect(await next.stop("SIGTERM")).toBe(0);
  expectNothingLeft(first.data);
});

test("of several that start together one runs, and a reused process id is neither an obstacle nor ended", async () => {
  const data = temporaryFolder();
  const bystander = spawn("sleep", ["600"]);
  onTestFinished(() => void bystander.kill());
  for (const name of ["lock", "nats"]) mkdirSync(join(data, name));
  writeFileSync(join(data, `lock/${bystander.pid}_earlier`), "held\n");
  for (const file of ["lock/1", "nats/process.json"]) {
    writeFileSync(join(data, file), JSON.stringify({ pid: bystander.pid, started: "earlier" }));
  }

  const outcomes = await Promise.allSettled([up(data).ready, up(data).ready, up(data).ready]);

  const refusal = expect.stringContaining("is already running");
  expect(outcomes.flatMap(({ reason }) => reason?.message ?? [])).toEqual([refusal, refusal]);
  expect(processTable.find(bystander.pid)).toBeDefined();
});

test("the lock notices the marker of release 0.1, and leaves one for it to notice", async () => {
  const data = temporaryFolder();
  makeDataFolder(data);
  const markerOf = (pid) => join(data, `lock/${pid}_${encodeURIComponent(processTable.find(pid).started)}`);
  writeFileSync(markerOf(process.ppid), "held\n");
  await expect(lockDataFolder(data)).rejects.toThrow(`(process ${process.ppid}) is already running`);

  rmSync(markerOf(process.ppid));
  const release = await lockDataFolder(data);
  expect(readFileSync(markerOf(process.pid), "utf8")).toBe("held\n");
  release();
  expect(existsSync(markerOf(process.pid))).toBe(false);
});

test("a start that fails or is interrupted leaves nothing", async () => {
  const data = join(temporaryFolder(), "data");
  const wrongFile = `${data}.yaml`;
  writeFileSync(wrongFile, readFileSync(EXAMPLE_FLEET, "utf8").replace("replicas", "replicsa"));
  await expect(up(data, "-f", wrongFile).ready).rejects.toThrow(/ended with 1.*data\.yaml.*replicsa/s);
  expect(existsSync(data)).toBe(false);

  const squatter = createServer();
  onTestFinished(() => void squatter.close());
  const port = (await listen(squatter, "127.0.0.1", 0, "port")).split(":")[1];
  await expect(up(data, "--set", `api.port=${port}`).ready).rejects.toThrow(/ended with 1.*api\.port.*--any-ports/s);
  expectNothingLeft(data);

  const interrupted = up(data);
  await expect.poll(() => existsSync(join(data, "nats/process.json")), { interval: 5 }).toBe(true);
  expect(await interrupted.stop()).toBe(0);
  expectNothingLeft(data);
});

test("a given NATS and token are used, and not kept", async () => {
  const nats = await startNats();
  const stack = await startStack({ set: { ...nats.settings, "api.token": "a-given-token-for-the-api" } });

  expect((await stack.json("get", "nodes")).items).toHaveLength(2);
  expect(stack.endpoints.token).toBe("a-given-token-for-the-api");
  expect(existsSync(join(stack.data, "nats"))).toBe(false);
  expect(Object.keys(JSON.parse(readFileSync(join(stack.data, "secrets.json"), "utf8")))).toEqual([
    "api.readToken",
    "gateway.secret",
  ]);
});
