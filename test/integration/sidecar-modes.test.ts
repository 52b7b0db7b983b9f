import { spawn } from "node:child_process";
import { once } from "node:events";
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import AgonesSDK from "@google-cloud/agones-sdk";
import { expect, onTestFinished, test, vi } from "vitest";
import { CALL_NAMES } from "../../services/sidecar/local/checklist.ts";
import { temporaryFolder } from "../support/folders.ts";
import { MAIN } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";

const FREE_PORTS = { GRPC_PORT: "0", HTTP_PORT: "0" };
const run = (args, env = {}) =>
  runProgram(process.execPath, [MAIN, "sidecar", ...args], { env: { ...FREE_PORTS, ...env } });

async function start(...args) {
  const child = spawn(process.execPath, [MAIN, "sidecar", ...args], { env: FREE_PORTS });
  const exited = once(child, "close");
  onTestFinished(() => void child.kill("SIGKILL"));
  const lines = [];
  const endpoints = await new Promise((resolve, reject) => {
    createInterface(child.stderr).on("line", (line) => {
      lines.push(line);
      if (line.includes('"msg":"ready"')) resolve(JSON.parse(line).endpoints);
    });
    exited.then(() => reject(new Error(lines.join("\n"))));
  });
  vi.stubEnv("AGONES_SDK_GRPC_PORT", endpoints.grpc.split(":")[1]);
  const sdk = new AgonesSDK();
  vi.unstubAllEnvs();
  onTestFinished(() => sdk.close());
  await sdk.connect();
  return {
    sdk,
    lines,
    rest: async (method, path, body) =>
      (await fetch(endpoints.http + path, { method, body: JSON.stringify(body) })).json(),
    watch() {
      const seen = [];
      sdk.watchGameServer((server) => seen.push(server), vi.fn());
      return seen;
    },
    stop: async () => child.kill() && (await exited)[0],
  };
}

test("--local serves Agones's default server, and watchers see each change", async () => {
  const { sdk, rest, watch, stop } = await start("--local", "--graceful-termination", "--kubeconfig=x", "--test=ready");
  expect(await rest("GET", "/gameserver")).toMatchObject({
    object_meta: { name: "local", uid: "1234", resource_version: "v1", labels: { islocal: "true" } },
    status: { state: "Ready", ports: [{ name: "default", port: 7777 }] },
  });
  const seen = watch();
  await expect.poll(() => seen.length).toBe(1);
  await sdk.beta.incrementCounter("rooms", 2);
  await sdk.beta.appendListValue("players", "ann");
  await sdk.shutdown();
  await sdk.reserve(1);
  await expect
    .poll(() => seen.map(({ status }) => status.state))
    .toEqual(["Ready", "Ready", "Ready", "Shutdown", "Reserved", "Ready"]);
  expect(seen[1].status.countersMap).toEqual([["rooms", { count: 3, capacity: 10 }]]);
  expect(await rest("PATCH", "/v1beta1/counters/rooms", { countDiff: 8 })).toMatchObject({ code: 2 });
  expect(await stop()).toBe(0);
});

test("--file is followed through writes and renames, and a broken save changes nothing", async () => {
  const file = join(temporaryFolder(), "server.yaml");
  const manifest = (state) => `kind: GameServer
status:
  state: ${state}
  counters: {gold: {capacity: 9223372036854775807}}
  lists: {maps: {capacity: 1}}
`;
  writeFileSync(file, manifest("Scheduled"));
  const { rest, watch, lines, stop } = await start("--local=true", "-f", file);
  const seen = watch();
  const states = () => seen.map(({ status }) => status.state);
  await expect.poll(states).toEqual(["Scheduled"]);
  for (const state of ["Ready", "Allocated"]) {
    writeFileSync(`${file}.new`, Buffer.from(`\ufeff${manifest(state)}`, "utf16le"));
    renameSync(`${file}.new`, file);
    await expect.poll(() => states().at(-1)).toBe(state);
  }
  writeFileSync(file, manifest("[Ready]"));
  await expect.poll(() => lines.join()).toContain("status.state: must be text");
  expect((await rest("GET", "/gameserver")).status.state).toBe("Allocated");
  writeFileSync(file, manifest("Reserved"));
  await expect.poll(states).toEqual(["Scheduled", "Ready", "Allocated", "Reserved"]);
  expect((await rest("GET", "/v1beta1/counters/gold")).capacity).toBe("9223372036854775807");
  await rest("PATCH", "/v1beta1/lists/maps", { capacity: 5 });
  expect((await rest("GET", "/v1beta1/lists/maps")).capacity).toBe("5");
  expect(await stop()).toBe(0);
});

test("--test passes a game that makes every call", async () => {
  const { sdk, rest, watch, lines, stop } = await start("--test", CALL_NAMES.join(), "--sdk-name=node");
  watch();
  sdk.health();
  const { objectMeta } = await sdk.getGameServer();
  await sdk.setLabel("created", String(objectMeta.creationTimestamp));
  await sdk.setAnnotation("uid", objectMeta.uid);
  await Promise.all([sdk.ready(), sdk.reserve(5), sdk.allocate(), sdk.shutdown()]);
  await sdk.beta.setCounterCapacity("rooms", 5);
  await sdk.beta.setCounterCount("rooms", 2);
  await sdk.beta.incrementCounter("rooms", 1);
  expect(await sdk.beta.getCounterCount("rooms")).toBe(3);
  await sdk.beta.appendListValue("players", "ann");
  await sdk.beta.deleteListValue("players", "test0");
  await rest("PATCH", "/v1beta1/lists/players", { capacity: 9 });
  expect(await sdk.beta.getListValues("players")).toEqual(["test1", "test2", "ann"]);
  await rest("PUT", "/alpha/player/capacity", { count: 2 });
  await rest("POST", "/alpha/player/connect", { playerID: "1234" });
  for (const path of ["capacity", "count", "connected", "connected/1234"]) await rest("GET", `/alpha/player/${path}`);
  await rest("POST", "/alpha/player/disconnect", { playerID: "1234" });
  await expect.poll(() => lines.join()).toContain('"call":"health"');
  expect([await stop(), JSON.parse(lines.at(-1))]).toMatchObject([0, { sdk: "node", msg: "the test passed" }]);
});

test("--test names the calls that were missing or extra", async () => {
  const { sdk, lines, stop } = await start("--local=false", "--test=ready,setlabel,shutdown");
  await Promise.all([sdk.ready(), sdk.allocate(), sdk.setLabel("created", "not the time")]);
  expect(await stop()).toBe(1);
  expect(lines.at(-1)).toBe("matchyard: the test failed; missing calls: setlabel, shutdown; extra calls: allocate");
});

test("--timeout ends a run by itself, after --delay", async () => {
  const [local, failed] = await Promise.all([
    run(["--delay=1"], { LOCAL: "true", TIMEOUT: "1" }),
    run(["--test=ready", "--timeout", "1"]),
  ]);
  expect([local.code, failed.code]).toEqual([0, 1]);
});

test.each([
  [["--test=redy"], 'has no call "redy"'],
  [["--local=yes"], "must be true or false"],
  [["--local", "-f=absent.yaml"], "cannot read absent.yaml"],
  [[], "needs --local or --test"],
])("%j is refused", async (args, cause) => {
  expect(await run(args)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
});
