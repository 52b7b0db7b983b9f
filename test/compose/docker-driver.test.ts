// `matchyard up` runs games from images, on the real engine. One data folder goes through these in order.
import { once } from "node:events";
import { cpSync, readFileSync, realpathSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { PodFolder } from "../../services/local-runtime/pod-folder.ts";
import { temporaryFolder } from "../support/folders.ts";
import { say } from "../support/game.ts";
import { gamePorts, startStack } from "../support/stack.ts";
import { engineProxy, startRegistry } from "./engine.ts";
import { docker, IMAGE } from "./stack.ts";

const NATS_IMAGE = process.env.MATCHYARD_NATS_IMAGE ?? "nats:2.15.1-alpine";
/** The example game, at a path that only the image has. */
const EXAMPLE = { image: IMAGE, command: ["node", "/app/dist/infra/example/game.js"], args: ["--host", "0.0.0.0"] };

const cleanups = [];
const onFinished = (cleanup) => cleanups.push(cleanup);
const scratch = realpathSync(temporaryFolder("matchyard-docker-", onFinished));
const data = join(scratch, "data");
const runtime = join(data, "runtime");
const set = { ...gamePorts(), "local.nodeImage": IMAGE, "local.startsAtOnce": 1 };
let engine;
let registry;
let stack;

const gameServer = (name, container, spec = {}, pod = {}) => ({
  apiVersion: "agones.dev/v1",
  kind: "GameServer",
  metadata: { name },
  spec: {
    ports: [{ name: "default", containerPort: 7654 }],
    health: { disabled: true },
    template: { spec: { containers: [{ name: "game", ...container }], ...pod } },
    ...spec,
  },
});
async function apply(...manifests) {
  const input = manifests.map((manifest) => JSON.stringify(manifest)).join("\n---\n");
  expect(await stack.cli("apply", "-f", "-", { input })).toMatchObject({ code: 0 });
}
async function startUp() {
  stack = await startStack({ data, set, onFinished });
}
const server = async (name) => (await stack.get("gs")).items.find(({ metadata }) => metadata.name === name);
const reaches = (name, state) => expect.poll(async () => (await server(name))?.status.state).toBe(state);
const portOf = async (name) => (await server(name)).status.ports[0].port;
const tell = async (name, text) => say("127.0.0.1", await portOf(name), text);
const shown = async (name) => JSON.stringify(await server(name));
const pod = (name) => PodFolder.all(runtime).find(({ record }) => record.server.key === `gs/default/${name}`);
const gameLog = (name) => readFileSync(pod(name).folder.file("game.log"), "utf8");
const inspect = async (name, role) => JSON.parse(await docker("inspect", pod(name).record[role].id))[0];
const containers = async (...flags) =>
  (await docker("ps", "-q", "--filter", `label=matchyard.dev/directory=${runtime}`, ...flags)).match(/\w+/g) ?? [];

async function expectSdkToWork(name, value) {
  await expect.poll(() => tell(name, `LABEL round ${value}`)).toMatch(/^ACK/);
  await expect.poll(async () => (await server(name)).metadata.labels["agones.dev/sdk-round"]).toBe(value);
}

beforeAll(async () => {
  engine = await engineProxy(scratch);
  registry = await startRegistry(scratch, NATS_IMAGE);
  vi.stubEnv("DOCKER_HOST", engine.host);
  await startUp();
});
afterAll(async () => {
  await stack?.stop();
  const left = await containers("--all");
  if (left.length > 0) await docker("rm", "--force", ...left);
  await docker("rmi", `${registry.address}/public:1`).catch(() => {});
  registry.stop();
  engine.cut();
  for (const cleanup of cleanups.reverse()) await cleanup();
});

test("a production manifest runs unchanged, while another image is still being pulled", async () => {
  const slow = { image: `${registry.address}/public:1`, args: ["--port", "$(PORT)"] };
  await apply(
    gameServer("slow", slow, { ports: [{ name: "default", portPolicy: "Passthrough", protocol: "TCPUDP" }] }),
  );
  await expect.poll(() => registry.requests.join()).toContain(registry.layerDigest);

  const game = {
    ...EXAMPLE,
    workingDir: "/tmp",
    env: [{ name: "WHO", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }],
    resources: { limits: { cpu: "1500m", memory: "256Mi" } },
    securityContext: { runAsUser: 1234 },
  };
  await apply(gameServer("match", game, { sdkServer: { httpPort: 9400 } }), gameServer("other", EXAMPLE));
  await reaches("match", "Ready");
  await tell("match", "ALLOCATE");
  await reaches("match", "Allocated");
  expect((await server("slow")).status.state).toBe("Creating");

  const { Id, HostConfig } = await inspect("match", "game");
  expect(HostConfig).toMatchObject({ Memory: 2 ** 28, CpuQuota: 150_000 });
  const seen = await docker(
    "exec",
    Id,
    "sh",
    "-c",
    "echo $WHO $PORT $AGONES_SDK_HTTP_PORT $(id -u) $(pwd) $(hostname)",
  );
  expect(seen).toBe("match 7654 9400 1234 /tmp match\n");
  const sidecar = await inspect("match", "sidecar");
  const published = Object.values(sidecar.NetworkSettings.Ports).flat();
  expect(published.map(({ HostIp }) => HostIp)).toEqual(["127.0.0.1", "127.0.0.1"]);
  const token = await docker("exec", sidecar.Id, "cat", "/tmp/token");
  expect(await docker("exec", Id, "sh", "-c", "cat /proc/[0-9]*/environ /tmp/token; true")).not.toContain(token);

  registry.release();
  await expect.poll(() => pod("slow") && gameLog("slow")).toContain("Server is ready");
  const socket = connect(await portOf("slow"), "127.0.0.1");
  expect(String(await once(socket, "data"))).toContain(`"port":${await portOf("slow")}`);
  socket.destroy();

  const { id } = pod("slow").record.game;
  await stack.cli("delete", "gs", "slow");
  await expect.poll(() => containers("--all", "--no-trunc")).not.toContain(id);
  expect(gameLog("slow")).toContain("Server Exiting");
});

test("a pod that cannot run, or runs out of memory, says so", async () => {
  const image = `${registry.address}/private:1`;
  // The engine names the cause only if it hears of the kill before the exit, so the shell outlasts its child.
  const hungry = [
    "sh",
    "-c",
    `awk 'BEGIN { s = "x"; for (i = 0; i < 28; i++) s = s s }'; code=$?; sleep 2; exit $code`,
  ];
  await apply(
    gameServer("private", { image }),
    gameServer("mistyped", { image: IMAGE, command: ["./no-such-game"] }),
    gameServer("hungry", {
      image: IMAGE,
      command: hungry,
      workingDir: "/app/dist",
      resources: { limits: { memory: "16Mi" } },
    }),
  );
  await reaches("private", "Error");
  expect((await stack.cli("explain", "gs/private")).stdout).toMatch(/cannot pull the image .*denied.*docker pull/s);
  await reaches("mistyped", "Unhealthy");
  expect(await shown("mistyped")).toMatch(/cannot start the game's container.*no-such-game/s);
  await reaches("hungry", "Unhealthy");
  expect(await shown("hungry")).toContain("OOMKilled");
  await expect.poll(containers).toHaveLength(4);
});

test("a match outlives its sidecar's process, and an outage of the engine's API", async () => {
  await docker("exec", pod("match").record.sidecar.id, "sh", "-c", "kill -9 -1");
  await expectSdkToWork("match", "one");

  engine.cut();
  await apply(gameServer("no-engine", EXAMPLE));
  await reaches("no-engine", "Error");
  expect(await shown("no-engine")).toContain("cannot reach the Docker engine");
  await tell("match", "WATCH");
  await expectSdkToWork("match", "two");
  await engine.restore();
  await expect.poll(() => gameLog("match")).toContain('"two"');
  expect((await server("match")).status.state).toBe("Allocated");
});

test("after kill -9, the next `up` adopts the match, and reports the game that exited meanwhile", async () => {
  await reaches("other", "Ready");
  const otherPort = await portOf("other");
  await stack.stop("SIGKILL");
  await say("127.0.0.1", otherPort, "CRASH 42");
  await docker("wait", pod("other").record.game.id);

  await startUp();
  await reaches("other", "Unhealthy");
  expect(await shown("other")).toMatch(/exited with code 42.*exiting with code 42/s);
  await expectSdkToWork("match", "three");
  expect((await server("match")).status.state).toBe("Allocated");
  await expect.poll(() => gameLog("match")).toContain('"three"');
  await expect.poll(async () => gameLog("match") === (await docker("logs", pod("match").record.game.id))).toBe(true);
});

test("a pod whose folder is lost is found by its labels, and fails when it loses its network", async () => {
  await apply(gameServer("lost", EXAMPLE));
  await reaches("lost", "Ready");
  await stack.stop();
  pod("lost").folder.remove();
  await startUp();
  await expectSdkToWork("lost", "one");
  expect(stack.output.stderr).not.toContain("unknown pods");

  await docker("kill", pod("lost").record.sidecar.id);
  await reaches("lost", "Unhealthy");
  expect(await shown("lost")).toContain("lost its network");
});

test("Ctrl-C keeps the match and says how to end it, and `down` ends only its own folder's containers", async () => {
  const port = await portOf("match");
  expect(await stack.stop()).toBe(0);
  expect(stack.output.stdout).toMatch(/in Docker.* down --data /s);

  // The copy's records name the very same containers.
  const copy = join(scratch, "copy");
  cpSync(runtime, join(copy, "runtime"), { recursive: true });
  expect(await stack.cli("down", "--data", copy)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Removed 0"),
  });
  expect(await say("127.0.0.1", port, "hello")).toBe("ACK: hello");

  expect(await stack.cli("down")).toMatchObject({ code: 0 });
  expect(await containers("--all")).toEqual([]);
  expect(pod("match").record.failure.reason).toBe("Stopped");
});
