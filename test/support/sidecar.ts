// Real sidecar processes, and the clients that games use. All end with the test.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import AgonesSDK from "@google-cloud/agones-sdk";
import { onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { serverKey } from "../../shared/domain/keys.ts";
import { SIDECAR_NODE_FLAGS } from "../../shared/domain/sidecar-launch.ts";
import { signServerToken } from "../../shared/sdk/token.ts";
import { lastingPort } from "./ports.ts";

export const SIDECAR_MAIN = fileURLToPath(new URL("../../dist/services/sidecar/main.js", import.meta.url));
export const GATEWAY_SECRET = "gateway-test-secret";

/** For a server made by `serverApplied(name)`. */
export const tokenFor = (name, uid = `uid-${name}`) =>
  signServerToken(GATEWAY_SECRET, { key: serverKey("default", name), uid });

/** The unmodified Agones SDK, connected. */
export async function connectSdk(port) {
  process.env.AGONES_SDK_GRPC_PORT = port;
  const sdk = new AgonesSDK();
  delete process.env.AGONES_SDK_GRPC_PORT;
  onTestFinished(() => sdk.close());
  await sdk.connect();
  return sdk;
}

/** A fixed address in front of gateways that come and go. While `muted`, what a gateway sends is lost. */
export async function startRelay() {
  const relay = { url: "", target: "", muted: false };
  const server = createServer((sidecar) => {
    if (!relay.target) return sidecar.destroy();
    const gateway = connect(Number(new URL(relay.target).port), "127.0.0.1");
    sidecar.pipe(gateway);
    gateway.on("data", (bytes) => relay.muted || sidecar.write(bytes));
    for (const socket of [sidecar, gateway]) {
      socket.on("error", () => {}).once("close", () => [sidecar.destroy(), gateway.destroy()]);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  relay.url = `http://127.0.0.1:${server.address().port}`;
  return relay;
}

/** Resolves once it listens. `restart` kills it, and starts another on the same directory and ports. */
export async function startSidecar(name, gatewayUrl, { token = tokenFor(name), main = SIDECAR_MAIN } = {}) {
  const directory = mkdtempSync(join(tmpdir(), "matchyard-sidecar-"));
  const tokenFile = join(directory, "token");
  writeFileSync(tokenFile, `${token}\n`);
  const env = {
    GAMESERVER_NAME: name,
    POD_NAMESPACE: "default",
    MATCHYARD_GATEWAY_URL: gatewayUrl,
    MATCHYARD_TOKEN_FILE: tokenFile,
    MATCHYARD_SIDECAR_DIRECTORY: directory,
  };
  let exited;
  const ports = { grpc: await lastingPort(), http: await lastingPort(), health: await lastingPort() };
  const flags = Object.entries(ports).map(([kind, port]) => `--${kind}-port=${port}`);
  const sidecar = {
    directory,
    tokenFile,
    logs: [],
    async start() {
      const child = spawn(process.execPath, [...SIDECAR_NODE_FLAGS, main, ...flags], {
        env,
        stdio: ["ignore", "ignore", "pipe"],
      });
      exited = once(child, "close");
      sidecar.child = child;
      sidecar.endpoints = await new Promise((resolve, reject) => {
        createInterface(child.stderr).on("line", (line) => {
          if (process.env.TEST_LOG_LEVEL) console.error(line);
          const entry = line.startsWith("{") ? JSON.parse(line) : { msg: line };
          sidecar.logs.push(entry);
          if (entry.msg === "ready") resolve(entry.endpoints);
        });
        exited.then(() => reject(new Error(`the sidecar ended before it was ready: ${JSON.stringify(sidecar.logs)}`)));
      });
    },
    async stop(signal = "SIGTERM") {
      sidecar.child.kill(signal);
      return (await exited)[0];
    },
    async restart() {
      await sidecar.stop("SIGKILL");
      await sidecar.start();
    },
    /** A REST call. A body that is not text is sent as JSON. */
    async rest(method, path, body, signal) {
      const text = body === undefined || typeof body === "string" ? body : JSON.stringify(body);
      const headers = { connection: "close" };
      const response = await fetch(sidecar.endpoints.http + path, { method, body: text, headers, signal });
      const answer = await response.text();
      return { status: response.status, body: answer ? JSON.parse(answer) : undefined };
    },
    gameServer: async () => (await sidecar.rest("GET", "/gameserver")).body,
    sdk: () => connectSdk(ports.grpc),
    /** The lines of a chunked watch so far, parsed. */
    watchLines() {
      const seen = [];
      const request = get(`${sidecar.endpoints.http}/watch/gameserver`, (response) => {
        createInterface(response)
          .on("line", (line) => seen.push(JSON.parse(line)))
          .on("error", () => {});
      }).on("error", () => {});
      onTestFinished(() => void request.destroy());
      return seen;
    },
    /** The messages of a WebSocket watch so far, parsed. */
    async watchFrames() {
      const seen = [];
      const socket = new WebSocket(`${sidecar.endpoints.http}/watch/gameserver`, { origin: "http://game.example" });
      socket.on("message", (data, binary) => seen.push(binary ? data : JSON.parse(String(data))));
      onTestFinished(() => socket.terminate());
      await once(socket, "open");
      return seen;
    },
  };
  onTestFinished(async () => {
    await sidecar.stop("SIGKILL");
    rmSync(directory, { recursive: true, force: true });
  });
  await sidecar.start();
  return sidecar;
}
