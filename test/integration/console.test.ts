import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/folders.ts";
import { MAIN } from "../support/services.ts";
import { processesOf, runProgram, startStack } from "../support/stack.ts";

test("history is read in a process that runs only while the console asks, and whose end harms nothing", async () => {
  const stack = await startStack({ set: { "api.historyIdleSeconds": 2 } });
  const { api, readToken } = stack.endpoints;
  const get = (path, token = readToken) => fetch(`${api}${path}`, { headers: { authorization: `Bearer ${token}` } });
  const commandOf = (pid) => (existsSync(`/proc/${pid}`) ? readFileSync(`/proc/${pid}/cmdline`, "utf8") : "");
  const historyProcesses = () =>
    processesOf(stack.data).filter(({ pid }) => commandOf(pid).includes("console/process.js"));
  const overview = async () => (await (await get("/v1/console/overview")).json()).answer;

  const page = await get("/", "");
  expect(page.status).toBe(200);
  expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'sha256-[^ ]+';/);
  expect((await get("/v1/console/overview", "")).status).toBe(401);
  expect((await get("/v1/console/overview?at=soon")).status).toBe(400);
  expect(historyProcesses()).toEqual([]);

  await expect.poll(async () => (await overview())?.totals.nodes).toBe(2);
  await expect.poll(historyProcesses).toEqual([]);

  const askAfterCrash = async () => {
    // `kill` fails quietly on one that has just been stopped as idle.
    for (const { pid } of historyProcesses()) await runProgram("sh", ["-c", `kill -KILL ${pid}`]);
    return (await get("/v1/console/overview")).json();
  };
  await expect
    .poll(askAfterCrash)
    .toMatchObject({ code: 503, retryable: true, message: expect.stringContaining("api.historyMegabytes") });
  const asOperator = await get("/v1/console/overview", stack.endpoints.token);
  expect(asOperator.status, "the full token has a process of its own").toBe(200);
  expect((await stack.json("get", "nodes")).items).toHaveLength(2);
});

test("`replay --html` refuses to write over its archive", async () => {
  const folder = temporaryFolder();
  const archive = join(folder, "incident.gz");
  const bytes = readFileSync("infra/example/incident.gz");
  writeFileSync(archive, bytes);
  const { code, stderr } = await runProgram(process.execPath, [MAIN, "replay", archive, "--html", archive]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("is not a page")]);
  expect(readFileSync(archive)).toEqual(bytes);
});

test("a command replaces a file only if it is of the kind that it writes", async () => {
  const stack = await startStack();
  const [archive, page, notes] = ["a.gz", "a.html", "notes.txt"].map((name) => join(stack.data, name));
  writeFileSync(notes, "mine");
  const codeOf = async (...args) => (await stack.cli(...args)).code;
  const write = async (toArchive, toPage) => [
    await codeOf("export", toArchive),
    await codeOf("replay", archive, "--html", toPage),
  ];
  expect([await write(archive, page), await write(archive, page)].flat()).toEqual([0, 0, 0, 0]);
  expect([await write(page, notes), await write(notes, archive)].flat()).toEqual([1, 1, 1, 1]);
  expect(readFileSync(notes, "utf8")).toBe("mine");
});
