import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { WebSocket } from "ws";
import { attachSidecar, devManifest } from "../support/dev-server.ts";
import { fleetManifest, serverManifest } from "../support/manifests.ts";
import { MAIN } from "../support/services.ts";
import { runProgram, startStack } from "../support/stack.ts";

let stack;
const cleanUps = [];
beforeAll(async () => {
  stack = await startStack({ onFinished: (cleanUp) => cleanUps.unshift(cleanUp) });
});
afterAll(async () => {
  for (const cleanUp of cleanUps) await cleanUp();
});

async function api(method, path, body = undefined, token = stack.endpoints.token) {
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch(`${stack.endpoints.api}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
  return { code: response.status, ...(await response.json()) };
}

test("attach, Ready, allocate, Shutdown, recycled, Ready, allocate again", async () => {
  const input = devManifest("loop", {
    counters: { rooms: { count: 1, capacity: 5 } },
    lists: { maps: { values: ["dust"] } },
    players: { initialCapacity: 4 },
  });
  const { sdk, lines, stop } = await attachSidecar(["sidecar", "--data", stack.data, "-f", "-"], { input });
  const allocate = () =>
    api("POST", "gameserverallocation", {
      namespace: "default",
      gameServerSelectors: [{ matchLabels: { developer: "loop" } }],
      metadata: { labels: { match: "1" }, annotations: { mode: "duel" } },
    });
  const states = [];
  const note = ({ status }) => states.at(-1) === status.state || states.push(status.state);
  sdk.watchGameServer(note, () => {});
  await expect.poll(() => states).toEqual(["Scheduled"]);
  const applied = await api("GET", "gs/loop");
  expect(await allocate()).not.toHaveProperty("gameServerName");

  await sdk.ready();
  expect(await allocate()).toMatchObject({ gameServerName: "loop", address: "127.0.0.1", ports: [{ port: 7654 }] });
  await sdk.setLabel("round", "3");
  await sdk.beta.incrementCounter("rooms", 2);
  await sdk.beta.appendListValue("maps", "ice");
  await sdk.alpha.playerConnect("ann");
  expect(await api("GET", "gs/loop")).toMatchObject({
    metadata: { labels: { match: "1", "agones.dev/sdk-round": "3" } },
    status: { counters: { rooms: { count: 3 } }, lists: { maps: { values: ["dust", "ice"] } }, players: { count: 1 } },
  });

  await sdk.shutdown();
  const { metadata, status } = await api("GET", "gs/loop");
  expect(status).toEqual(applied.status);
  for (const field of ["uid", "labels", "annotations"]) expect(metadata[field]).toEqual(applied.metadata[field]);
  expect(await sdk.beta.getCounterCount("rooms")).toBe(1);
  await sdk.ready();
  expect(await allocate()).toMatchObject({ gameServerName: "loop" });

  await sdk.shutdown();
  await sdk.ready();
  const run = ["Scheduled", "Ready", "Allocated", "Shutdown"];
  await expect.poll(() => states).toEqual([...run, ...run, "Scheduled", "Ready"]);
  expect(lines.filter((line) => line.includes("connected to the gateway"))).toHaveLength(1);
  expect(lines.join()).not.toContain("Warning");
  expect(await stop()).toBe(0);

  const env = { MATCHYARD_TOKEN: stack.endpoints.token };
  const again = await attachSidecar(["--server", stack.endpoints.api, "sidecar", "-f", "-"], { env, input });
  expect(await again.sdk.getGameServer()).toMatchObject({
    objectMeta: { uid: metadata.uid },
    status: { state: "Ready" },
  });
  await api("DELETE", "gs/loop");
  await expect.poll(() => api("GET", "gs/loop")).toMatchObject({ code: 404 });
  await expect.poll(() => again.lines.join()).toContain("the GameServer no longer exists");
});

test("a server is found by its name and namespace, and its token opens nothing else", async () => {
  for (const name of ["mine", "yours"]) await api("POST", "apply?namespace=team", devManifest(name));
  const { sdk } = await attachSidecar(["sidecar", "--data", stack.data, "--gameserver-name", "mine", "-n", "team"]);
  expect((await sdk.getGameServer()).objectMeta).toMatchObject({ name: "mine", namespace: "team" });

  const { token } = await api("POST", "gs/mine/sidecar-token?namespace=team");
  expect(await api("POST", "gs/yours/sidecar-token?namespace=team", undefined, token)).toMatchObject({ code: 401 });
  const refusal = async (bearer) => {
    const headers = { authorization: `Bearer ${bearer}` };
    const socket = new WebSocket(`${stack.endpoints.api}/v1/sidecar?server=gs/team/yours`, { headers });
    return (await once(socket, "error"))[0].message;
  };
  expect(await refusal(token)).toContain("403");
  expect(await refusal("wrong")).toContain("401");
});

test("the api still answers a client that offers HTTP/2", async () => {
  const headers = { authorization: `Bearer ${stack.endpoints.token}`, connection: "Upgrade", upgrade: "h2c" };
  const call = request(`${stack.endpoints.api}/v1/apply?dryRun=true`, { method: "POST", headers, agent: false });
  const [response] = await once(call.end(JSON.stringify(devManifest("offered")) + " ".repeat(200_000)), "response");
  expect(JSON.parse(await text(response)).applied).toMatchObject([{ name: "offered", action: "created" }]);
});

test("what cannot be attached to is refused with the cause, and nothing is applied", async () => {
  await api("POST", "apply", serverManifest({}, { name: "real" }));
  const dev = devManifest("wrong");
  const cases = [
    [["--gameserver-name", "real"], undefined, "real is not a dev server"],
    [["--gameserver-name", "absent"], undefined, "not found"],
    [["-f", "-", "--gameserver-name", "other"], dev, 'it names "wrong", but --gameserver-name'],
    [["-f", "-"], { ...dev, metadata: { ...dev.metadata, name: undefined, generateName: "w-" } }, "set metadata.name"],
    [["-f", "-"], serverManifest({}, { name: "wrong" }), "add the annotation agones.dev/dev-address"],
    [["-f", "-"], fleetManifest(), "one GameServer and nothing else"],
  ];
  for (const [args, manifest, cause] of cases) {
    const argv = [MAIN, "sidecar", "--data", stack.data, ...args];
    const result = await runProgram(process.execPath, argv, { input: JSON.stringify(manifest), timeout: 30_000 });
    expect(result).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
  }
  expect(await api("GET", "gs/wrong")).toMatchObject({ code: 404 });
});
