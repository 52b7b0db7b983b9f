import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { start } from "../../services/sdk-gateway/service.ts";
import { startNats } from "../support/nats.ts";
import { joinLog } from "../support/services.ts";
import { GATEWAY_SECRET, startSidecar } from "../support/sidecar.ts";
import { becomesReady, readyServer, serverApplied, typesOf } from "../support/world.ts";

const entity = "gs/default/game";
const NO_HEALTH = { health: { disabled: true } };

async function stack(...events) {
  const log = await joinLog(await startNats());
  await log.given(...events);
  const { endpoints } = await log.start("sdk-gateway", start, { "gateway.secret": GATEWAY_SECRET });
  log.events.length = 0;
  return { log, sidecar: await startSidecar("game", endpoints.gateway) };
}

test("the Agones SDK reads its own writes, and every kind of watch sees each state once", async () => {
  const { log, sidecar } = await stack(readyServer("game", { spec: NO_HEALTH }).slice(0, -1));
  const sdk = await sidecar.sdk();
  const state = async () => (await sdk.getGameServer()).status.state;
  const overGrpc = [];
  const lines = sidecar.watchLines();
  const frames = await sidecar.watchFrames();
  sdk.watchGameServer(
    (server) => overGrpc.push(server.status.state),
    () => {},
  );
  await expect.poll(() => [overGrpc.length, lines.length, frames.length]).toEqual([1, 1, 1]);

  await sdk.ready();
  expect(await state()).toBe("Ready");
  await sdk.ready();
  await sdk.setLabel("map", "dust");
  await sdk.setAnnotation("note", "x".repeat(250 * 1024));
  const { objectMeta, status } = await sdk.getGameServer();
  expect(objectMeta.labelsMap).toEqual([["agones.dev/sdk-map", "dust"]]);
  expect(objectMeta.annotationsMap).toEqual([["agones.dev/sdk-note", "x".repeat(250 * 1024)]]);
  expect(status).toMatchObject({ address: "203.0.113.1", portsList: [{ name: "default", port: 7000 }] });
  await expect(sdk.setLabel("a/b", "c")).rejects.toMatchObject({ code: 3 });
  await sdk.reserve(30);
  expect(await state()).toBe("Reserved");
  // Two states in one record, and a change that the SDK does not show.
  await log.given(
    { type: "ReservationExpired", entity },
    { type: "ContainerStarted", entity, podUid: `pod-${entity}`, version: "2", startedMs: 1 },
    { type: "Allocated", entity, via: "allocator" },
  );
  // A Ready from a sidecar that has not seen the allocation would be dropped.
  await expect.poll(state).toBe("Allocated");
  await sdk.ready();
  await sdk.allocate();
  expect(await state()).toBe("Allocated");
  await sdk.shutdown();
  await sdk.ready();
  await sdk.allocate();
  expect(await state()).toBe("Shutdown");

  const states = "Scheduled Ready Ready Ready Reserved Ready Allocated Ready Allocated Shutdown".split(" ");
  await expect.poll(() => overGrpc).toEqual(states);
  await expect.poll(() => lines.map(({ result }) => result.status.state)).toEqual(states);
  await expect.poll(() => frames).toEqual(lines);
  expect(await sidecar.stop()).toBe(0);
});

test("REST is exact on the wire, and refuses bad input without blocking what follows", async () => {
  const counters = { constructor: { count: "9007199254740993", capacity: "9223372036854775807" } };
  const spec = { health: { initialDelaySeconds: 2 ** 31 - 1 }, counters };
  const { log, sidecar } = await stack(readyServer("game", { spec }));
  const { rest, endpoints } = sidecar;
  const server = log.state.server(entity);
  expect(JSON.parse(readFileSync(join(sidecar.directory, "endpoints.json"), "utf8"))).toEqual(endpoints);
  expect(await sidecar.gameServer()).toEqual({
    object_meta: {
      name: "game",
      namespace: "default",
      uid: "uid-game",
      resource_version: String(server.position),
      generation: "1",
      creation_timestamp: String(Math.floor(server.createdMs / 1000)),
      deletion_timestamp: "0",
      annotations: {},
      labels: {},
    },
    spec: { health: { disabled: false, period_seconds: 5, failure_threshold: 3, initial_delay_seconds: 2 ** 31 - 1 } },
    status: {
      state: "Ready",
      address: "203.0.113.1",
      addresses: [
        { type: "ExternalIP", address: "203.0.113.1" },
        { type: "PodIP", address: "10.244.0.5" },
      ],
      ports: [{ name: "default", port: 7000 }],
      players: null,
      counters,
      lists: {},
    },
  });

  const refused = async (...call) => {
    const { status, body } = await rest(...call);
    expect(body).toEqual({ code: expect.any(Number), message: expect.any(String), details: [] });
    return `${status}/${body.code}`;
  };
  expect(await refused("POST", "/ready", "{")).toBe("400/3");
  expect(await refused("POST", "/health", "{} nonsense")).toBe("400/3");
  expect(await refused("POST", "/health", `{"a":"${"x".repeat(5_000)}"}`)).toBe("413/3");
  expect(await refused("POST", "/reserve", { seconds: "soon" })).toBe("400/3");
  expect(await refused("GET", "/nowhere")).toBe("404/5");
  expect(await refused("GET", "/ready")).toBe("501/12");
  expect(await refused("PUT", "/metadata/label", { key: "k".repeat(60), value: "v" })).toBe("400/3");
  expect(await refused("PUT", "/metadata/annotation", { key: "k", value: "v".repeat(256 * 1024) })).toBe("400/3");
  expect(await refused("PUT", "/metadata/annotation", "x".repeat(2 * 1024 * 1024 + 1))).toBe("413/3");
  expect(await rest("POST", "/health")).toEqual({ status: 400, body: undefined });

  const ok = { status: 200, body: {} };
  expect(await rest("POST", "/health", '{}\n{"a":{"b":"}\\""}}')).toEqual(ok);
  expect(await rest("PUT", "/metadata/label", { key: "k".repeat(59), value: "", unknown: 1 })).toEqual(ok);
  expect(await rest("POST", "/reserve", '{"seconds":9223372036854775807}')).toEqual(ok);
  expect(await rest("POST", "/reserve", { seconds: "0" })).toEqual(ok);
  expect(typesOf(log.events)).toEqual(["MetadataChanged", "Reserved", "Reserved"]);

  // Unity sends a body with GET, and Java's client offers HTTP/2 with every request.
  const raw = async (url, method, headers) => {
    const sent = request(url, { method, headers: { "content-length": 2, ...headers }, agent: false }).end("{}");
    const [response] = await once(sent, "response");
    expect([response.statusCode, response.headers["content-type"]]).toEqual([200, "application/json"]);
    return JSON.parse(await text(response));
  };
  expect(await raw(`${endpoints.http}/allocate`, "POST", { connection: "Upgrade", upgrade: "h2c" })).toEqual({});
  const hasIpv6 = Object.values(networkInterfaces()).some((list) => list.some(({ address }) => address === "::1"));
  for (const host of hasIpv6 ? ["127.0.0.1", "[::1]"] : ["127.0.0.1"]) {
    const url = `${endpoints.http.replace("127.0.0.1", host)}/gameserver`;
    expect((await raw(url, "GET")).status.state).toBe("Allocated");
  }
  for (const path of ["/healthz", "/live", "/ready"]) {
    expect(await (await fetch(endpoints.health + path)).text()).toBe("ok");
  }
});

test("the first read and the first watch message hold the address, even after an early Reserve", async () => {
  const { log, sidecar } = await stack(serverApplied("game", { spec: NO_HEALTH }));
  const frames = await sidecar.watchFrames();
  const read = sidecar.gameServer();
  await sidecar.rest("POST", "/reserve", { seconds: 60 });
  await log.given(becomesReady(entity).slice(0, 4));

  const expected = { state: "Reserved", address: "203.0.113.1", ports: [{ name: "default", port: 7000 }] };
  expect((await read).status).toMatchObject(expected);
  await expect.poll(() => frames[0]?.result.status).toMatchObject(expected);
});

test("pings keep a game healthy and are not logged; silence is a verdict with evidence", async () => {
  const health = { periodSeconds: 1, failureThreshold: 2, initialDelaySeconds: 1 };
  const events = readyServer("game", { spec: { health } });
  const { log, sidecar } = await stack(events.filter(({ type }) => type !== "ContainerStarted"));
  const sdk = await sidecar.sdk();
  await log.given(events.filter(({ type }) => type === "ContainerStarted"));
  let lastPingMs = 0;
  // Long enough for a verdict, had the pings gone unheard.
  for (const until = Date.now() + 2_600; lastPingMs < until; await new Promise((go) => setTimeout(go, 100))) {
    lastPingMs = Date.now();
    sdk.health(() => {});
  }
  expect(typesOf(log.events)).toEqual(["ContainerStarted"]);

  await expect.poll(() => log.state.server(entity).state).toBe("Unhealthy");
  const { reason, message } = log.state.server(entity).ending;
  expect(reason).toBe("HealthCheckFailed");
  const [, heardAt] = /^no health ping for 2 periods of 1 s; the last came at (\S+)$/.exec(message);
  expect(Date.parse(heardAt)).toBeGreaterThanOrEqual(lastPingMs);
});
