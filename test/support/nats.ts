import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";

/** A real nats-server with fsync on, which ends with the test. `stop` and `start` keep its port and data. */
export async function startNats() {
  const directory = mkdtempSync(join(tmpdir(), "matchyard-nats-"));
  const token = "nats-test-token";
  let port = -1;
  let child;
  const start = async () => {
    const config = join(directory, "nats.conf");
    writeFileSync(
      config,
      `host: 127.0.0.1\nport: ${port}\nmax_payload: 8MB\nauthorization { token: "${token}" }\njetstream { store_dir: "${directory}", sync_interval: always }\n`,
    );
    child = spawn(execFileSync("which", ["nats-server"], { encoding: "utf8" }).trim(), ["-c", config], {
      stdio: ["ignore", "ignore", "pipe"],
    });
    for await (const line of createInterface(child.stderr)) {
      port = Number(/client connections on .*:(\d+)/.exec(line)?.[1] ?? port);
      if (line.includes("Server is ready")) break;
    }
    child.stderr.resume();
  };
  const stop = async (signal = "SIGKILL") => {
    if (child.exitCode === null && child.signalCode === null && child.kill(signal)) await once(child, "exit");
  };
  onTestFinished(async () => {
    await stop();
    rmSync(directory, { recursive: true, force: true });
  });
  await start();
  const url = `nats://127.0.0.1:${port}`;
  return { url, token, directory, start, stop, settings: { "nats.url": url, "nats.token": token } };
}
