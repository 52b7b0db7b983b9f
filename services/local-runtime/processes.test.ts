import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { temporaryFolder } from "../../test/support/folders.ts";
import { Container } from "./container.ts";
import { stopAllPods } from "./leftovers.ts";
import { tryLock } from "./lock.ts";
import { Pod } from "./pod.ts";
import { PodFolder } from "./pod-folder.ts";
import { isRunning, processTable, psTable } from "./process-table.ts";
import { StartSlots } from "./start-slots.ts";

const record = { uid: "pod", server: { key: "gs/default/one", uid: "one" }, hostPorts: [] };
const PATIENTLY = { timeout: 30_000 };

function sleeper(env = {}) {
  const child = spawn("sleep", ["600"], { detached: true, env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

test("a game whose runtime died before releasing it never runs, and is started afresh", async () => {
  const folder = new PodFolder(temporaryFolder());
  const ran = join(folder.path, "ran");
  let game;
  const starting = Container.start({
    command: ["touch", ran],
    variables: {},
    mark: "pod/game",
    outputFile: folder.file("game.log"),
    statusFile: folder.file("status"),
    onExit() {},
    record(leader) {
      game = leader;
      throw new Error("killed here");
    },
  });
  await expect(starting).rejects.toThrow("killed here");
  await expect.poll(() => isRunning(game), PATIENTLY).toBe(false);
  expect(existsSync(ran)).toBe(false);

  const pod = new Pod(folder, { ...record, game, startedMs: 1 }, () => {});
  pod.inspect(undefined);
  expect(pod.record).toEqual(record);
});

test("clearing leftovers ends a group that ignores SIGTERM, and spares a stranger with a pod's old pid", async () => {
  const directory = temporaryFolder();
  const stranger = processTable.find(sleeper().pid);
  new PodFolder(join(directory, "pods", "old")).write({ ...record, game: { ...stranger, started: "earlier" } });
  const pod = new Pod(new PodFolder(join(directory, "pods", "new")), record, () => {});
  pod.update({});
  await pod.start("game", { command: ["sh", "-c", "trap '' TERM; sleep 600 & sleep 600; :"], variables: {} });
  const members = () => processTable.all().filter(({ group }) => group === pod.record.game.pid);
  await expect.poll(members, PATIENTLY).toHaveLength(4);

  await stopAllPods(directory);
  expect(members()).toEqual([]);
  expect(isRunning(stranger)).toBe(true);
});

test("ps tells what /proc would", async () => {
  const child = sleeper({ SOME_MARK: "a/b" });
  const found = psTable.find(child.pid);
  expect(found).toEqual({ pid: child.pid, group: child.pid, started: expect.stringMatching(/\d\d:\d\d:\d\d \d{4}$/) });
  expect(psTable.all().map(({ pid }) => pid)).toContain(child.pid);
  expect(["SOME_MARK=a/b", "SOME_MARK=a"].map((mark) => psTable.carries(child.pid, mark))).toEqual([true, false]);
  child.kill("SIGKILL");
  await once(child, "exit");
  expect(psTable.find(child.pid)).toBeUndefined();
});

test("the lock has one holder at a time", () => {
  const directory = temporaryFolder();
  const first = tryLock(directory);
  expect(tryLock(directory)).toBeUndefined();
  first.release();
  expect(tryLock(directory)).toBeDefined();
  expect(tryLock(directory)).toBeUndefined();
});

test("a start slot passes to the pod that has waited longest", () => {
  const woken = [];
  const slots = new StartSlots(1, (key) => woken.push(key));
  expect(["a", "b", "c", "d"].map((key) => slots.take(key))).toEqual([true, false, false, false]);
  slots.leave("b");
  slots.leave("a");
  expect(woken).toEqual(["c"]);
  expect(["d", "c"].map((key) => slots.take(key))).toEqual([false, true]);
});
