import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { generate } from "selfsigned";
import { SIDECAR_NODE_FLAGS } from "../../dist/shared/domain/sidecar-launch.js";
import { signServerToken } from "../../dist/shared/sdk/token.js";
import { allocationClient, percentile, runLoad } from "./load.mjs";
import { BYSTANDERS, cpuSeconds, megabytes, Stack, until } from "./stack.mjs";

const SIDECAR_MAIN = fileURLToPath(new URL("../../dist/services/sidecar/main.js", import.meta.url));
const SERVERS = 10_000;
const WARM_UP = 3_000;
/** V8 compacts its heaps for a while after the work has stopped, which is not the cost of idling. */
const COOL_DOWN_SECONDS = 60;
const IDLE_SECONDS = 30;

const urlOf = ({ endpoints }, tls) => `${tls ? "https" : "http"}://${endpoints.allocatorGrpc}`;

/** Allocates a whole fleet, after another that lets the compiler warm up. */
async function drain(stack, allocators, fleet, tls) {
  const urls = allocators.map((allocator) => urlOf(allocator, tls));
  const warmUp = WARM_UP * allocators.length;
  await stack.fill(`${fleet}-warm`, warmUp);
  await stack.fill(fleet, SERVERS);
  await runLoad(urls, { tls, fleet: `${fleet}-warm`, callers: 50, requests: warmUp });
  await stack.settle();
  const before = stack.processes.map(({ pid }) => cpuSeconds(pid));
  const own = cpuSeconds(process.pid);
  const load = await runLoad(urls, { tls, fleet, callers: 50, requests: SERVERS });
  const cpuMicroseconds = { client: ((cpuSeconds(process.pid) - own) * 1e6) / SERVERS };
  await stack.settle();
  for (const [index, { name, pid }] of stack.processes.entries()) {
    cpuMicroseconds[name] = (cpuMicroseconds[name] ?? 0) + ((cpuSeconds(pid) - before[index]) * 1e6) / SERVERS;
  }
  return { ...load, cpuMicroseconds };
}

const withServices = (allocators, work) =>
  Stack.with(async (stack) => {
    const started = await Promise.all([...BYSTANDERS, ...Array(allocators).fill("allocator")].map(stack.serve));
    return work(stack, started.slice(BYSTANDERS.length));
  });

export const oneAllocator = () => withServices(1, (stack, allocators) => drain(stack, allocators, "arena"));
export const twoAllocators = () => withServices(2, (stack, allocators) => drain(stack, allocators, "arena"));

/** A port of 0 cannot be shared, since each protocol would get one of its own. */
async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

/** gRPC on a port that also serves REST, with client certificates, as the chart sets it up by default. */
export const sharedPort = () =>
  Stack.with(async (stack) => {
    // One certificate stands for the server, the client and their authority.
    const extensions = [{ name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] }];
    const { cert, private: key } = await generate(undefined, { keyType: "ec", algorithm: "sha256", extensions });
    const folderWith = (name, files) => {
      const folder = join(stack.directory, name);
      mkdirSync(folder);
      for (const [file, pem] of Object.entries(files)) writeFileSync(join(folder, file), pem);
      return folder;
    };
    await Promise.all(BYSTANDERS.map(stack.serve));
    const port = await freePort();
    Object.assign(stack.settings, {
      "allocator.grpcPort": port,
      "allocator.httpPort": port,
      "allocator.tlsDirectory": folderWith("tls", { "tls.crt": cert, "tls.key": key }),
      "allocator.clientCaDirectory": folderWith("clients", { "ca.crt": cert }),
    });
    return drain(stack, [await stack.serve("allocator")], "arena", { cert, key, ca: cert });
  });

async function idleCost(stack) {
  const position = () => stack.joined(({ reader }) => reader.state.position);
  const before = await position();
  await sleep(COOL_DOWN_SECONDS * 1000);
  const used = () => stack.processes.reduce((sum, { pid }) => sum + cpuSeconds(pid), 0);
  const start = used();
  await sleep(IDLE_SECONDS * 1000);
  return { idleCorePercent: ((used() - start) * 100) / IDLE_SECONDS, idleRecords: (await position()) - before };
}

/** Runs `work` with a sidecar for `server`, started with the command that the runtimes use. */
async function withSidecar(stack, server, work) {
  const tokenFile = join(stack.directory, "token");
  writeFileSync(tokenFile, signServerToken(stack.settings["gateway.secret"], server));
  const directory = join(stack.directory, "sidecar");
  const env = {
    GAMESERVER_NAME: server.name,
    POD_NAMESPACE: server.namespace,
    MATCHYARD_GATEWAY_URL: stack.processes.find(({ name }) => name === "sdk-gateway").endpoints.gateway,
    MATCHYARD_TOKEN_FILE: tokenFile,
    MATCHYARD_SIDECAR_DIRECTORY: directory,
  };
  const args = [...SIDECAR_NODE_FLAGS, SIDECAR_MAIN, "--grpc-port=0", "--http-port=0", "--health-port=0"];
  const child = spawn(process.execPath, args, { env, stdio: "ignore" });
  const closed = once(child, "close");
  try {
    const endpointsFile = join(directory, "endpoints.json");
    await until(() => existsSync(endpointsFile), "the sidecar to listen", 30_000);
    return await work({ pid: child.pid, endpoints: JSON.parse(readFileSync(endpointsFile, "utf8")) });
  } finally {
    child.kill();
    await closed;
  }
}

async function measureLoneCalls(stack, allocator, sidecar) {
  // Not `fetch`, which adds about a millisecond of its own.
  const call = (method, path) =>
    new Promise((resolve, reject) =>
      request(sidecar.endpoints.http + path, { method }, (response) => resolve(text(response)))
        .on("error", reject)
        .end(method === "POST" ? "{}" : undefined),
    );
  const pinging = setInterval(call, 2_000, "POST", "/health");
  const stateSeen = async () => JSON.parse(await call("GET", "/gameserver")).status.state;
  await stateSeen();
  const sidecarMegabytes = megabytes(sidecar.pid, "RssAnon");
  const client = allocationClient(urlOf(allocator), { fleet: "lone" });
  const timed = async (times, work) => {
    await sleep(10);
    const startMs = performance.now();
    const result = await work();
    times.push(performance.now() - startMs);
    return result;
  };
  const allocationMs = [];
  const readyMs = [];
  for (let round = 0; round < 600; round++) {
    const { code } = await timed(allocationMs, client.allocate);
    if (code !== 0) throw new Error(`the server was not allocatable when Ready had returned: code ${code}`);
    // A Ready is dropped if its game has not seen the allocation.
    await until(async () => (await stateSeen()) === "Allocated", "the sidecar to see the allocation");
    await timed(readyMs, () => call("POST", "/ready"));
  }
  client.close();
  const busySidecarMegabytes = megabytes(sidecar.pid, "RssAnon");
  const idle = await idleCost(stack);
  clearInterval(pinging);
  const median = (times) => percentile(times.slice(300), 0.5);
  return {
    allocationMs: median(allocationMs),
    readyMs: median(readyMs),
    sidecarMegabytes,
    busySidecarMegabytes,
    ...idle,
  };
}

/** One server with a real sidecar, allocated and made Ready again in turn, and then left alone. */
export const loneCalls = () =>
  withServices(1, async (stack, [allocator]) => {
    await stack.fill("lone", 1);
    const server = await stack.joined(({ reader }) => [...reader.state.all("gs")][0]);
    return withSidecar(stack, server, (sidecar) => measureLoneCalls(stack, allocator, sidecar));
  });
