// Services on a real NATS: in the test's own process, or each as `matchyard serve NAME`. All end with the test.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { Host } from "../../services/tools/launcher/host.ts";
import { changesOf } from "../../shared/log/fold.ts";
import { DEFAULT_SETTINGS, variableFor } from "../../shared/settings/settings.ts";
import { givenEvents } from "./world.ts";

export const MAIN = fileURLToPath(new URL("../../dist/services/tools/cli/main.js", import.meta.url));
export const silentLogger = pino({ level: process.env.TEST_LOG_LEVEL ?? "silent" });

const FREE_PORTS = {
  "api.port": 0,
  "allocator.grpcPort": 0,
  "allocator.httpPort": 0,
  "allocator.extensionPort": 0,
  "gateway.port": 0,
  "ping.httpPort": 0,
  "ping.udpPort": 0,
};

/** The test's own view of the log. `events` holds the counted events from now on. */
export async function joinLog(nats, onFinished = onTestFinished, hostOptions = {}) {
  const base = { ...DEFAULT_SETTINGS, ...FREE_PORTS, ...nats.settings };
  const host = await Host.open(base, silentLogger, new AbortController().signal, hostOptions);
  onFinished(() => host.stop());
  let writer;
  const keepWriter = async (context) => {
    writer = context.writer;
    return { async stop() {} };
  };
  await host.start("test", keepWriter, base);
  const events = [];
  host.reader.onRecord.add((record) => events.push(...changesOf(record).map(({ event }) => event)));
  return {
    reader: host.reader,
    writer,
    events,
    get state() {
      return host.reader.state;
    },
    given: (...given) => writer.commit(givenEvents, given.flat()),
    /** Starts a service in this process. */
    start: (name, start, settings = {}) => host.start(name, start, { ...base, ...settings }),
  };
}

export const environmentFor = (settings) =>
  Object.fromEntries(
    Object.entries(settings).map(([key, value]) => [
      variableFor(key),
      typeof value === "string" ? value : JSON.stringify(value),
    ]),
  );

/** Resolves once the process is ready. `logs` holds its log lines, parsed. `main` is the build to run. */
export async function serve(name, nats, settings = {}, until = "ready", main = MAIN) {
  const env = { ...process.env, ...environmentFor({ ...FREE_PORTS, ...nats.settings, ...settings }) };
  const child = spawn(process.execPath, [main, "serve", name].flat(), { env, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "close");
  const stop = async (signal = "SIGTERM") => {
    child.kill(signal);
    return (await exited)[0];
  };
  onTestFinished(() => stop("SIGKILL").then(() => {}));
  const logs = [];
  const endpoints = await new Promise((resolve, reject) => {
    createInterface(child.stderr).on("line", (line) => {
      if (process.env.TEST_LOG_LEVEL) console.error(line);
      const entry = line.startsWith("{") ? JSON.parse(line) : { msg: line };
      logs.push(entry);
      if (entry.msg === until) resolve(entry.endpoints ?? { health: entry.health });
    });
    exited.then(() =>
      reject(new Error(`${name} ended before it was ready:\n${logs.map((entry) => entry.msg).join("\n")}`)),
    );
  });
  return { child, endpoints, logs, stop };
}
