import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { isRunning, processTable, psTable } from "../../../shared/local/process-table.ts";
import { DEFAULT_SETTINGS } from "../../../shared/settings/settings.ts";
import { temporaryFolder } from "../../../test/support/folders.ts";
import { stopAllPods } from "../leftovers.ts";
import { Pod } from "../pod.ts";
import { PodFolder } from "../pod-folder.ts";
import { processDriver } from "./driver.ts";

const record = { uid: randomUUID(), server: { key: "gs/default/one", uid: "one" }, hostPorts: [] };
const PATIENTLY = { timeout: 30_000 };

async function newPod(path) {
  const pod = await Pod.attach(processDriver, { folder: new PodFolder(path), record });
  pod.update({});
  onTestFinished(() => pod.containers.kill("game"));
  return pod;
}

function startGame(pod, command, saveHandle = (game) => pod.update({ game })) {
  const server = { spec: { container: "game", template: { spec: { containers: [{ name: "game", command }] } } } };
  return pod.containers.startGame({ server, settings: DEFAULT_SETTINGS, sidecarPorts: {}, saveHandle });
}

function sleeper(env = {}) {
  const child = spawn("sleep", ["600"], { detached: true, env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

test("a game whose runtime died before releasing it never runs, and is started afresh", async () => {
  const first = await newPod(temporaryFolder());
  const { folder } = first;
  const ran = folder.file("ran");
  let game;
  const starting = startGame(first, ["touch", ran], (handle) => {
    game = handle;
    throw new Error("killed here");
  });
  await expect(starting).rejects.toThrow("killed here");
  await expect.poll(() => isRunning(game), PATIENTLY).toBe(false);
  expect(existsSync(ran)).toBe(false);

  const pod = await Pod.attach(processDriver, { folder, record: { ...record, game, startedMs: 1 } });
  await pod.checkGame(undefined);
  expect(pod.record).toEqual(record);
});

test("clearing leftovers ends a group that ignores SIGTERM, and spares a stranger with a pod's old pid", async () => {
  const directory = temporaryFolder();
  const stranger = processTable.find(sleeper().pid);
  new PodFolder(join(directory, "pods", "old")).writeRecord({ ...record, game: { ...stranger, started: "earlier" } });
  const pod = await newPod(join(directory, "pods", "new"));
  await startGame(pod, ["sh", "-c", "trap '' TERM; sleep 600 & sleep 600; :"]);
  const members = () => processTable.all().filter(({ group }) => group === pod.record.game.pid);
  await expect.poll(members, PATIENTLY).toHaveLength(4);

  await stopAllPods(directory);
  expect(members()).toEqual([]);
  expect(isRunning(stranger)).toBe(true);
});

test("a game whose handle is garbled is found all the same", async () => {
  const pod = await newPod(temporaryFolder());
  await startGame(pod, ["sleep", "600"]);
  const adopted = await processDriver.attach(record.uid, pod.folder, { game: { pid: "garbled" } });
  expect(await adopted.gameStatus()).toEqual({ state: "running" });
  expect(adopted.describe("game")).toBe(`the process group ${pod.record.game.pid}`);
});

test("ps tells what /proc would", async () => {
  const child = sleeper({ SOME_MARK: "a/b" });
  const found = psTable.find(child.pid);
  expect(found).toEqual({ pid: child.pid, group: child.pid, started: expect.stringMatching(/\d\d:\d\d:\d\d \d{4}$/) });
  expect(psTable.all().map(({ pid }) => pid)).toContain(child.pid);
  expect(["SOME_MARK=a/b", "SOME_MARK=a"].map((mark) => psTable.hasVariable(child.pid, mark))).toEqual([true, false]);
  child.kill("SIGKILL");
  await once(child, "exit");
  expect(psTable.find(child.pid)).toBeUndefined();
});
