// A whole stack, as users run it: `matchyard up` in a process of its own, driven through the command line.
import { execFile, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { stopAllPods } from "../../services/local-runtime/leftovers.ts";
import { stopOrphanedNats } from "../../services/tools/launcher/up/nats-supervisor.ts";
import { processTable } from "../../shared/local/process-table.ts";
import { temporaryFolder } from "./folders.ts";
import { MAIN } from "./services.ts";

export const EXAMPLE_FLEET = fileURLToPath(new URL("../../infra/example/fleet.yaml", import.meta.url));

const GAME_PORTS = 200;
const MARK = "TEST_STACK";

/** A range below the ports that the kernel picks by itself. Vitest's two workers never share one. */
export function gamePorts() {
  const worker = Number(process.env.VITEST_POOL_ID ?? 0) % 2;
  const min = 10_000 + (randomInt(55) * 2 + worker) * GAME_PORTS;
  return { "gameservers.minPort": min, "gameservers.maxPort": min + GAME_PORTS - 1 };
}

export const setFlags = (settings) =>
  Object.entries(settings).flatMap(([key, value]) => [
    "--set",
    `${key}=${typeof value === "string" ? value : JSON.stringify(value)}`,
  ]);

/** Resolves with `{code, stdout, stderr}`, whatever the code. */
export const runProgram = (program, args, { input = "", ...options } = {}) =>
  new Promise((resolve) => {
    const done = (error, stdout, stderr) => resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr });
    const { stdin } = execFile(program, args, { maxBuffer: 2 ** 28, ...options }, done);
    stdin.on("error", () => {}).end(input);
  });

/** Every live process that was started under a `launch` on this folder, whoever its parent is by now. */
export const processesOf = (data) =>
  processTable.all().filter(({ pid }) => processTable.hasVariable(pid, `${MARK}=${data}`));

/**
 * Runs a command that ends in `matchyard up` on `data`, leading a process group as in a terminal. `ready` resolves
 * with the endpoints, or rejects if it ends first. `stop` signals the group and resolves with the exit code.
 */
export function launch(program, args, { data, onFinished = onTestFinished, ...options }) {
  const env = { ...(options.env ?? process.env), [MARK]: data };
  const child = spawn(program, args, { ...options, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
      if (process.env.TEST_LOG_LEVEL) process.stderr.write(text);
    });
  }
  const exited = once(child, "close").then(([code, signal]) => code ?? signal);
  const ready = new Promise((resolve, reject) => {
    child.stdout.on("data", () => /Matchyard is up.*\n\n$/s.test(output.stdout) && resolve());
    exited.then((code) => reject(new Error(`up ended with ${code} before it was ready:\n${output.stderr}`)));
  }).then(() => JSON.parse(readFileSync(join(data, "endpoints.json"), "utf8")));
  ready.catch(() => {});
  const stop = (signal = "SIGINT") => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, signal);
    return exited;
  };
  onFinished(async () => {
    if ((await stop()) !== "SIGKILL" || !existsSync(data)) return;
    await stopAllPods(join(data, "runtime"));
    await stopOrphanedNats(join(data, "nats"));
  });
  return { child, output, ready, exited, stop };
}

/**
 * Resolves once the stack is up and `files` are applied; its game servers may still be starting.
 *
 * - `files`: paths, or manifests as objects.
 * - `set`: settings by key.
 * - `data`: the folder of an earlier stack, to start that again.
 * - `onFinished`: takes the clean-up, for a stack that outlives one test. Run what it is given last to first.
 */
export async function startStack({ files = [], set = {}, data, onFinished = onTestFinished } = {}) {
  const scratch = temporaryFolder("matchyard-stack-", onFinished);
  data ??= join(scratch, "data");
  const paths = files.map((file, index) => {
    if (typeof file === "string") return file;
    writeFileSync(join(scratch, `${index}.json`), JSON.stringify(file));
    return join(scratch, `${index}.json`);
  });
  const flags = [...setFlags({ ...gamePorts(), ...set }), ...paths.flatMap((path) => ["-f", path])];
  const up = launch(process.execPath, [MAIN, "up", "--data", data, "--any-ports", ...flags], { data, onFinished });
  const endpoints = await up.ready;

  /** Resolves with `{code, stdout, stderr}`. A last argument `{input}` is the standard input. */
  const cli = (...args) => {
    const options = typeof args.at(-1) === "object" ? args.pop() : {};
    return runProgram(process.execPath, [MAIN, "--data", data, ...args], options);
  };
  /** Adds `-o json`, and rejects if the command fails. */
  const json = async (...args) => {
    const { code, stdout, stderr } = await cli(...args, "-o", "json");
    if (code !== 0) throw new Error(`matchyard ${args.join(" ")} ended with ${code}: ${stderr}`);
    return JSON.parse(stdout);
  };
  /** Reads `/v1/PATH` from the api. For polling, where starting a command each time would keep a core busy. */
  const get = async (path) => {
    const headers = { authorization: `Bearer ${endpoints.token}` };
    const response = await fetch(`${endpoints.api}/v1/${path}`, { headers });
    if (!response.ok) throw new Error(`GET ${path} gave ${response.status}: ${await response.text()}`);
    return response.json();
  };
  return { ...up, data, endpoints, cli, json, get, nats: set["nats.url"] ? undefined : ownNats(data) };
}

/** The stack's own NATS, in the shape that `joinLog` and `serve` take. */
function ownNats(data) {
  const read = (path) => readFileSync(join(data, path), "utf8");
  const url = `nats://${[...read("nats/nats.log").matchAll(/client connections on (\S+)/g)].at(-1)[1]}`;
  const token = JSON.parse(read("secrets.json"))["nats.token"];
  const pid = () => JSON.parse(read("nats/process.json")).pid;
  return { url, token, pid, settings: { "nats.url": url, "nats.token": token } };
}

/** The names of a stack's Ready game servers, sorted. */
export const readyServers = async (stack) =>
  (await stack.get("gs")).items
    .flatMap(({ metadata, status }) => (status.state === "Ready" ? metadata.name : []))
    .sort();
