import { setTimeout as delay } from "node:timers/promises";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { bundleNodeSdkGame } from "../support/game.ts";
import {
  allocateByGrpc,
  allocateByKubectl,
  apply,
  cli,
  eventually,
  fromFleet,
  gameNamespace,
  gameServer,
  get,
  kubectl,
  kubectlWith,
  lifeOf,
  list,
  play,
  readyServers,
  SYSTEM,
  servers,
  startFleet,
  startServices,
  stopServices,
} from "./support.ts";

const namespace = gameNamespace();
const FLEET = "arena";
const inFleet = { selectors: [{ matchLabels: { "agones.dev/fleet": FLEET } }] };
const nameOf = ({ metadata }) => metadata.name;
const serverNamed = (name) => get("gameserver", name, "-n", namespace, "--ignore-not-found");
const podNamed = (name) => get("pod", name, "-n", namespace, "--ignore-not-found");
const stateOf = async (name) => (await serverNamed(name))?.status.state;
const describeServer = (name) => kubectl("describe", "gameserver", name, "-n", namespace);

/** Allocates one of the fleet's three servers. It is shut down with the test, so each test finds three Ready. */
async function startMatch() {
  await readyServers(namespace, 3, FLEET);
  const { status } = await allocateByKubectl(namespace, inFleet);
  const name = status.gameServerName;
  await eventually(() => stateOf(name)).toBe("Allocated");
  onTestFinished(async () => {
    await kubectl("delete", "gameserver", name, "-n", namespace, "--ignore-not-found", "--timeout=60s");
  });
  return { name, status, life: await lifeOf(namespace, name) };
}

/** Keeps talking to the game. The function returned stops that, and rejects if the game ever fell silent. */
function keepPlaying(match) {
  let playing = true;
  const played = (async () => {
    for (let turn = 0; playing; turn++) {
      expect(await play(match, `turn ${turn}`, { tries: 5 })).toBe(`ACK: turn ${turn}`);
      await delay(250);
    }
  })();
  played.catch(() => {});
  const stop = () => {
    playing = false;
    return played;
  };
  onTestFinished(() => stop().catch(() => {}));
  return stop;
}

/** The match has the same processes, is still Allocated, and its SDK reaches the log and the resource. */
async function expectLiving(match) {
  expect(await play(match, "LABEL lives yes")).toBe("ACK: LABEL lives yes");
  await eventually(() => serverNamed(match.name)).toMatchObject({
    metadata: { labels: { "agones.dev/sdk-lives": "yes" } },
    status: { state: "Allocated" },
  });
  expect(await lifeOf(namespace, match.name)).toEqual(match.life);
}

beforeAll(async () => {
  await startFleet(namespace, FLEET, 3);
});

test("a fleet is listed, allocated by gRPC and by kubectl, played on, shut down and replaced", async () => {
  const first = await servers(namespace);
  const table = await kubectl("get", "gs", "-n", namespace);
  expect(table).toMatch(/^NAME +STATE +ADDRESS +PORT +NODE +AGE\n/);
  for (const { metadata, status } of first) {
    const row = [metadata.name, "Ready", status.address, status.ports[0].port, status.nodeName];
    expect(table).toMatch(new RegExp(`^${row.join(" +")} `, "m"));
  }

  const byGrpc = await allocateByGrpc(namespace, fromFleet(FLEET));
  expect(byGrpc).toMatchObject({ code: 0 });
  const byKubectl = await allocateByKubectl(namespace, inFleet);
  expect(byKubectl.status.state).toBe("Allocated");
  const matches = [byGrpc.reply, byKubectl.status];
  const names = matches.map((match) => match.gameServerName);
  expect(names[0]).not.toBe(names[1]);
  await eventually(async () => (await get("fleet", FLEET, "-n", namespace)).status).toMatchObject({
    replicas: 3,
    readyReplicas: 1,
    allocatedReplicas: 2,
  });

  for (const match of matches) {
    const seenByGame = JSON.parse(await play(match, "GAMESERVER"));
    expect(seenByGame).toMatchObject({ objectMeta: { name: match.gameServerName }, status: { state: "Allocated" } });
    expect(await play(match, "SHUTDOWN")).toBe("ACK: SHUTDOWN");
  }
  for (const name of names) {
    await eventually(() => Promise.all([serverNamed(name), podNamed(name)])).toEqual([undefined, undefined]);
  }
  const survivors = first.map(nameOf).filter((name) => !names.includes(name));
  expect((await readyServers(namespace, 3)).map(nameOf)).toEqual(expect.arrayContaining(survivors));
  expect((await cli("explain", `gs/${names[0]}`, "-n", namespace)).stdout).toMatch(/allocated/i);
});

test("an ExternalIP that is away for 10 s ends nothing, and one that changes for good is confirmed", async () => {
  const node = await get("node", (await readyServers(namespace, 3))[0].status.nodeName);
  const setAddresses = (addresses) =>
    kubectl(
      "patch",
      "node",
      nameOf(node),
      "--subresource=status",
      "--type=merge",
      "-p",
      JSON.stringify({ status: { addresses } }),
    );
  const internal = node.status.addresses.filter(({ type }) => !type.startsWith("External"));
  const setExternal = (address) => setAddresses([...internal, { type: "ExternalIP", address }]);
  // Addresses for documentation, to which nothing is sent: the game is played at the node's own.
  const before = "203.0.113.1";
  const after = "203.0.113.2";
  const addresses = async () => (await servers(namespace)).map(({ status }) => `${status?.state} ${status?.address}`);
  const reachableAt = internal.find(({ type }) => type === "InternalIP").address;
  async function replaceServers() {
    await kubectl("delete", "gameservers", "--all", "-n", namespace, "--timeout=60s");
    await readyServers(namespace, 3);
  }
  onTestFinished(async () => {
    await setAddresses(node.status.addresses);
    await replaceServers();
  });
  await setExternal(before);
  await replaceServers();
  await eventually(addresses).toEqual(Array(3).fill(`Ready ${before}`));
  const allocated = await startMatch();
  const match = { ...allocated, status: { ...allocated.status, address: reachableAt } };

  const stopPlaying = keepPlaying(match);
  await setAddresses(internal);
  await Promise.all([
    delay(10_000),
    eventually(() => describeServer(match.name)).toMatch(/MigrationSuspected .*203\.0\.113\.1/),
  ]);
  await setExternal(before);
  await eventually(() => describeServer(match.name)).toMatch(/MigrationCleared/);
  await stopPlaying();
  await expectLiving(match);

  await setExternal(after);
  await eventually(() => podNamed(match.name)).toBeUndefined();
  const { stdout } = await cli("events", `gs/${match.name}`, "-n", namespace, "-o", "json");
  const events = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const story = events.filter(({ type }) => /^Migration(Suspected|Cleared|Confirmed)$/.test(type));
  expect(story.map(({ type }) => type.replace("Migration", ""))).toEqual([
    "Suspected",
    "Cleared",
    "Suspected",
    "Confirmed",
  ]);
  // The grace of values.yaml, less the moment between a decision and its record.
  expect(Date.parse(story[3].time) - Date.parse(story[2].time)).toBeGreaterThan(18_000);
  const confirmed = `involvedObject.name=${match.name},reason=MigrationConfirmed`;
  await eventually(() => list("events", "-n", namespace, "--field-selector", confirmed)).toHaveLength(1);
  await eventually(addresses).toEqual(Array(3).fill(`Ready ${after}`));
});

test("a match outlives 30 s without any service or NATS, and a pod deleted meanwhile is replaced", async () => {
  const match = await startMatch();
  const [deleted, untouched] = (await readyServers(namespace, 2)).map(nameOf);
  const untouchedLife = await lifeOf(namespace, untouched);
  const deployments = await list("deployments", "-n", SYSTEM);
  const everything = [...deployments.map(({ metadata }) => metadata.labels["app.kubernetes.io/component"]), "nats"];
  onTestFinished(() => startServices(...everything));

  const stopPlaying = keepPlaying(match);
  await stopServices(...everything);
  expect(await list("pods", "-n", SYSTEM)).toEqual([]);
  await Promise.all([delay(30_000), kubectl("delete", "pod", deleted, "-n", namespace)]);
  expect(await play(match, "LABEL outage queued")).toBe("ACK: LABEL outage queued");
  await startServices(...everything);

  await eventually(() => serverNamed(deleted)).toBeUndefined();
  expect((await readyServers(namespace, 2)).map(nameOf)).toContain(untouched);
  await stopPlaying();
  await expectLiving(match);
  expect((await serverNamed(match.name)).metadata.labels["agones.dev/sdk-outage"]).toBe("queued");
  expect(await lifeOf(namespace, untouched)).toEqual(untouchedLife);
});

test("a game on Agones's own SDK for Node becomes Ready, watches and labels itself over gRPC", async () => {
  const name = "node-sdk";
  onTestFinished(async () => {
    await kubectl("delete", "gameserver,configmap", name, "-n", namespace, "--ignore-not-found", "--timeout=60s");
  });
  const data = { "game.cjs": await bundleNodeSdkGame() };
  // `apply` would copy the script into an annotation, for which it is too large.
  await kubectlWith({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data }, "create", "-n", namespace);
  const pod = { volumes: [{ name: "script", configMap: { name } }] };
  const container = { command: ["node", "/script/game.cjs"], volumeMounts: [{ name: "script", mountPath: "/script" }] };
  await apply(namespace, gameServer(name, { pod, container }));

  await eventually(() => serverNamed(name)).toMatchObject({
    metadata: { labels: { "agones.dev/sdk-seen": "Ready" } },
    status: { state: "Ready" },
  });
});
