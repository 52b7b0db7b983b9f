// Configures and starts one nats-server.
import { spawn } from "node:child_process";
import { closeSync, mkdirSync, openSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { UserError } from "../../shared/support/errors.ts";
import { requireFreeSpace, watchForFullDisk } from "./disk.ts";

const POLL_MS = 20;
const STOP_GRACE_MS = 10_000;
/**
 * More than any disk. Left to itself, NATS keeps to a share of the room that it found at its start, however much is
 * made later.
 */
const MAX_FILE_STORE = "1000TB";

export interface NatsOptions {
  program: string;
  /** For its configuration, its log and JetStream's files. */
  directory: string;
  token: string;
  /** A free one if absent. */
  port?: number;
  /** Puts it in a process group of its own, out of reach of the terminal's Ctrl-C. */
  detached?: boolean;
  signal?: AbortSignal;
  onSpawn?(pid: number): void;
}

export interface NatsServer {
  port: number;
  url: string;
  /** Resolves with the exit code or signal. */
  ended: Promise<string>;
  /** Whether it has logged a write that failed for lack of room. It then stores nothing until it is restarted. */
  hasMetFullDisk(): Promise<boolean>;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/** NATS reads `\xNN` as a byte, so no path or token can break out of its string. */
function quoted(text: string): string {
  const escapeBytes = (character: string) => Buffer.from(character).toString("hex").replace(/../g, "\\x$&");
  return `"${text.replace(/[^\w/.-]/gu, escapeBytes)}"`;
}

interface Configuration {
  host: string;
  port: number;
  directory: string;
  token: string;
  /** Its `max_file_store`. */
  storeBytes?: number;
}

/** The text of a nats.conf that asks for a token and fsyncs each write. */
export const natsConfiguration = ({ host, port, directory, token, storeBytes }: Configuration): string =>
  [
    `host: ${host}`,
    `port: ${port}`,
    "max_payload: 8MB",
    `authorization { token: ${quoted(token)} }`,
    `jetstream { store_dir: ${quoted(directory)}, sync_interval: always, max_file_store: ${storeBytes ?? MAX_FILE_STORE} }`,
    "",
  ].join("\n");

function writeConfiguration({ directory, token, port = -1 }: NatsOptions): string {
  const path = resolve(directory, "nats.conf");
  // The file holds the token, and the mode is applied only to a new file.
  rmSync(path, { force: true });
  const text = natsConfiguration({ host: "127.0.0.1", port, directory: resolve(directory), token });
  writeFileSync(path, text, { mode: 0o600 });
  return path;
}

/** Starts a nats-server on loopback that fsyncs each write, and resolves once it takes clients. */
export async function startNatsServer(options: NatsOptions): Promise<NatsServer> {
  const { program, directory, detached, signal } = options;
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  requireFreeSpace(directory);
  const configuration = writeConfiguration(options);
  const logPath = join(directory, "nats.log");
  const log = openSync(logPath, "a", 0o600);
  const earlierBytes = statSync(logPath).size;
  const child = spawn(program, ["--config", configuration], { stdio: ["ignore", log, log], detached });
  closeSync(log);

  let exitCause: string | undefined;
  const ended = new Promise<string>((resolveEnded) => {
    const onEnd = (cause: string) => {
      exitCause ??= cause;
      resolveEnded(cause);
    };
    child.on("error", (error) => onEnd(error.message));
    child.on("exit", (code, signalName) => onEnd(signalName ?? `exit code ${code}`));
  });
  const stop = async (signalName: NodeJS.Signals = "SIGTERM") => {
    const timer = setTimeout(() => child.kill("SIGKILL"), STOP_GRACE_MS);
    if (child.pid) child.kill(signalName);
    await ended;
    clearTimeout(timer);
  };

  try {
    if (child.pid) options.onSpawn?.(child.pid);
    for (;;) {
      const output = String(readFileSync(logPath).subarray(earlierBytes));
      if (exitCause) {
        const lastLine = output.trim().split("\n").at(-1);
        throw new UserError(`nats-server did not start (${exitCause}): ${lastLine}; see ${logPath}`);
      }
      const port = Number(/client connections on \S+:(\d+)\n/.exec(output)?.[1]);
      if (port && output.includes("Server is ready")) {
        const hasMetFullDisk = watchForFullDisk(logPath, earlierBytes);
        return { port, url: `nats://127.0.0.1:${port}`, ended, hasMetFullDisk, stop };
      }
      await delay(POLL_MS, undefined, { signal });
    }
  } catch (error) {
    await stop();
    throw error;
  }
}
