// A dev server, and `matchyard sidecar` attached to it as on a laptop.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { serverManifest } from "./manifests.ts";
import { MAIN } from "./services.ts";
import { connectSdk } from "./sidecar.ts";

export const devManifest = (name, spec = {}) =>
  serverManifest(
    { ports: [{ name: "game", portPolicy: "Static", hostPort: 7654, containerPort: 7654 }], ...spec },
    {
      name,
      labels: { developer: name },
      annotations: { "agones.dev/dev-address": "127.0.0.1", "agones.dev/recycle-gs": "true" },
    },
  );

/** `args` hold the word `sidecar`. Resolves with the Agones SDK connected. `input` is a manifest, for `-f -`. */
export async function attachSidecar(args, { env = {}, input = undefined } = {}) {
  const argv = [MAIN, ...args, "--grpc-port=0", "--http-port=0"];
  const child = spawn(process.execPath, argv, { env: { ...process.env, ...env } });
  child.stdin.end(JSON.stringify(input) ?? "");
  const exited = once(child, "close").then(([code]) => code);
  const stop = () => {
    child.kill("SIGINT");
    return exited;
  };
  onTestFinished(async () => void (await stop()));
  const lines = [];
  createInterface(child.stdout).on("line", (line) => lines.push(line));
  const endpoints = await new Promise((resolve, reject) => {
    createInterface(child.stderr).on("line", (line) => {
      lines.push(line);
      if (line.includes('"msg":"ready"')) resolve(JSON.parse(line).endpoints);
    });
    exited.then(() => reject(new Error(`the sidecar ended before it was ready:\n${lines.join("\n")}`)));
  });
  return { sdk: await connectSdk(endpoints.grpc.split(":").at(-1)), endpoints, lines, stop };
}
