import { once } from "node:events";
import { expect, test } from "vitest";
import { WebSocket } from "ws";
import { ERROR_KEPT_MS } from "../../services/fleet/rules/set.ts";
import { GATEWAY_AUDIENCE } from "../../shared/agones/kube-objects.ts";
import { SIDECAR_NAME } from "../../shared/agones/names.ts";
import { SIDECAR_PATH } from "../../shared/sdk/protocol.ts";
import {
  apply,
  cli,
  eventually,
  forward,
  gameFleet,
  gameNamespace,
  gameServer,
  get,
  IMAGE,
  kubectl,
  list,
  play,
  readyServers,
  runningPod,
  servers,
} from "./support.ts";

const namespace = gameNamespace();
const limited = gameNamespace();
const here = (...args) => kubectl("-n", namespace, ...args);
const server = (name) => get("gameserver", name, "-n", namespace);
const pod = (name) => get("pod", name, "-n", namespace, "--ignore-not-found");
const stateOf = async (name) => (await server(name)).status?.state;
const runIn = (name, container, script) => here("exec", name, "-c", container, "--", "node", "-e", script);

async function warnings(where, name) {
  const events = await list("events", "-n", where, "--field-selector=type=Warning,involvedObject.kind=GameServer");
  const own = events.filter(({ involvedObject }) => involvedObject.name === name);
  return own.map(({ reason, message }) => `${reason}: ${message}`).join("\n");
}

const idle = "process.on('SIGTERM', () => process.exit()); setInterval(() => {}, 1000)";
let refused;

// First, so that the pause before the next try passes while the other tests run.
test("a pod over quota gives Error, with the API server's words", async () => {
  await kubectl("create", "quota", "no-pods", "--hard=pods=0", "-n", limited);
  await eventually(async () => (await get("quota", "no-pods", "-n", limited)).status.hard).toBeDefined();
  await apply(limited, gameFleet("over-quota", 1));
  await eventually(async () => {
    [refused] = await servers(limited);
    return refused?.status?.state;
  }).toBe("Error");
  await eventually(() => warnings(limited, refused.metadata.name)).toMatch(/^Error: .*exceeded quota: no-pods/);
  await kubectl("delete", "quota", "no-pods", "-n", limited);
});

test("servers become Ready, also with a second container or a restart policy", async () => {
  const accompanied = gameServer("accompanied");
  accompanied.spec.container = "game";
  accompanied.spec.template.spec.containers.push({ name: "logs", image: IMAGE, command: ["node", "-e", idle] });
  // A shared process namespace lets the test send the sidecar a SIGKILL.
  const match = gameServer("match", { pod: { shareProcessNamespace: true } });
  await apply(namespace, accompanied, match, gameServer("restarting", { pod: { restartPolicy: "Always" } }));
  for (const { metadata } of await readyServers(namespace, 3)) await runningPod(namespace, metadata.name);
});

test("a pod's token is in its sidecar alone, and opens its own server and no other", async () => {
  const secrets =
    "console.log(fs.readdirSync('/var/run/secrets', { recursive: true }).filter((p) => /token$/.test(p)))";
  expect((await runIn("match", "game", secrets)).trim()).toBe("[]");
  const token = await runIn(
    "match",
    SIDECAR_NAME,
    "fs.createReadStream(process.env.MATCHYARD_TOKEN_FILE).pipe(process.stdout)",
  );
  const connect = async (name, bearer) => {
    // A connection that is reset can take its port-forward with it.
    const url = `ws://${await forward("sdk-gateway", 8473)}${SIDECAR_PATH}?server=gs/${namespace}/${name}`;
    const socket = new WebSocket(url, { headers: { authorization: `Bearer ${bearer.trim()}` } });
    const [message] = await once(socket, "message");
    socket.terminate();
    return JSON.parse(String(message)).copy.gameServer.objectMeta.name;
  };
  expect(await connect("match", token)).toBe("match");
  await expect(connect("accompanied", token)).rejects.toThrow("403");
  const mint = (...args) => here("create", "token", "agones-sdk", ...args);
  const forTheApiServer = await mint("--bound-object-kind=Pod", "--bound-object-name=match");
  await expect(connect("match", forTheApiServer)).rejects.toThrow("401");
  await expect(connect("match", await mint(`--audience=${GATEWAY_AUDIENCE}`))).rejects.toThrow("401");
});

test("a match outlives its sidecar's death and the loss of its pod's label, but not its pod", async () => {
  const match = await server("match");
  expect(await play(match, "ALLOCATE")).toBe("ACK: ALLOCATE");
  const before = await runningPod(namespace, "match");
  const kill = `for (const pid of fs.readdirSync('/proc').filter(Number)) {
    const words = fs.readFileSync('/proc/' + pid + '/cmdline', 'utf8').split('\\0');
    if (words.some((word) => word.endsWith('/sidecar/main.js'))) process.kill(pid, 9);
  }`;
  await runIn("match", "game", kill);
  await here("label", "pod", "match", "agones.dev/role-");
  await eventually(async () => (await pod("match")).status.initContainerStatuses[0]).toMatchObject({
    started: true,
    restartCount: 1,
  });
  await eventually(() => play(match, "LABEL after crash")).toBe("ACK: LABEL after crash");
  await eventually(async () => (await server("match")).metadata.labels?.["agones.dev/sdk-after"]).toBe("crash");
  expect(await stateOf("match")).toBe("Allocated");
  const after = await pod("match");
  expect(after.metadata.uid).toBe(before.metadata.uid);
  expect(after.status.containerStatuses[0].state).toEqual(before.status.containerStatuses[0].state);

  await here("delete", "pod", "match");
  await eventually(() => stateOf("match")).toBe("Unhealthy");
  expect(await pod("match")).toBeUndefined();
});

test("a game's exit is noticed beside a running container, and when it is restarted in place", async () => {
  for (const name of ["accompanied", "restarting"]) await play(await server(name), "CRASH 3");
  for (const name of ["accompanied", "restarting"]) {
    await eventually(() => warnings(namespace, name)).toMatch(/Unhealthy: .*exited with code 3/);
    await eventually(() => stateOf(name)).toBe("Unhealthy");
    expect((await pod(name)).status.phase).toBe("Running");
  }
});

test("logs come from the Pod, and from the log once the Pod is gone", async () => {
  const command = ["node", "-e", "console.log('first\\nlast words'); process.exitCode = 3"];
  await apply(namespace, gameServer("talker", { container: { command } }));
  await eventually(() => stateOf("talker")).toBe("Unhealthy");
  const logs = (...flags) => cli("logs", "talker", "-n", namespace, ...flags);
  expect(await logs("-f", "--tail=1")).toMatchObject({ code: 0, stdout: "last words\n" });
  await here("delete", "gameserver", "talker");
  await eventually(logs).toMatchObject({
    code: 0,
    stdout: "first last words\n",
    stderr: expect.stringContaining("is gone"),
  });
});

test("an invalid pod gives Error, with the API server's words", async () => {
  await apply(namespace, gameServer("invalid", { container: { volumeMounts: [{ name: "absent", mountPath: "/x" }] } }));
  await eventually(() => stateOf("invalid")).toBe("Error");
  await eventually(() => warnings(namespace, "invalid")).toMatch(/is invalid: .*Not found: "absent"/);
});

test("another pod of the same name is left alone, and waited for", async () => {
  await here(
    "run",
    "namesake",
    `--image=${IMAGE}`,
    "--labels=agones.dev/role=gameserver",
    "--command",
    "--",
    "node",
    "-e",
    idle,
  );
  const other = await pod("namesake");
  await apply(namespace, gameServer("namesake"));
  await here("wait", "--for=condition=Ready", "pod/namesake", "--timeout=90s");
  await eventually(() => stateOf("namesake")).toBe("Creating");
  expect((await pod("namesake")).metadata.uid).toBe(other.metadata.uid);
  await here("delete", "pod", "namesake");
  await eventually(() => stateOf("namesake")).toBe("Ready");
});

test("a probe makes a game Ready that never says so, on the port that the game is told", async () => {
  // The example game would listen on 7654 by itself.
  const ports = [{ name: "game", containerPort: 7777 }];
  const silent = gameServer("silent", { ports, container: { args: ["--no-ready", "--port=$(PORT_GAME)"] } });
  const probed = (probe) => ({
    ...silent,
    metadata: { name: "silent", annotations: { "matchyard.dev/probe": probe } },
  });
  await expect(apply(namespace, probed("prot"))).rejects.toThrow('unknown probe "prot"; did you mean "port"?');
  await apply(namespace, probed("port"));
  await eventually(() => stateOf("silent")).toBe("Ready");
  expect(await play(await server("silent"), "hello")).toBe("ACK: hello");
});

test("a fleet whose pod was over quota tries again only after a pause", async () => {
  const [{ metadata }] = await readyServers(limited, 1);
  expect(metadata.name).not.toBe(refused.metadata.name);
  const pauseMs = Date.parse(metadata.creationTimestamp) - Date.parse(refused.metadata.creationTimestamp);
  // Kubernetes keeps whole seconds.
  expect(pauseMs).toBeGreaterThanOrEqual(ERROR_KEPT_MS - 1_000);
});
