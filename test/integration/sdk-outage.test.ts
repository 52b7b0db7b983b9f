import { readdirSync, writeFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { expect, test } from "vitest";
import { start } from "../../services/sdk-gateway/service.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, serve } from "../support/services.ts";
import { GATEWAY_SECRET, startRelay, startSidecar, tokenFor } from "../support/sidecar.ts";
import { readyServer, typesOf } from "../support/world.ts";

const entity = "gs/default/game";
const SETTINGS = { "gateway.secret": GATEWAY_SECRET };
const NO_HEALTH = { spec: { health: { disabled: true } } };
const OK = { status: 200, body: {} };

const queuedFiles = (sidecar) => readdirSync(sidecar.directory).filter((name) => name.startsWith("call-"));
const outages = (sidecar) => sidecar.logs.filter(({ msg }) => msg === "the gateway is away; retrying");
const label = (sidecar, key, value) => sidecar.rest("PUT", "/metadata/label", { key, value });

test("with gateway and sidecar killed, calls land once and in order, and a stale Ready is dropped", async () => {
  const nats = await startNats();
  const [log, gateway, relay] = await Promise.all([joinLog(nats), serve("sdk-gateway", nats, SETTINGS), startRelay()]);
  await log.given(readyServer("game", NO_HEALTH));
  log.events.length = 0;
  relay.target = gateway.endpoints.gateway;
  const sidecar = await startSidecar("game", relay.url);
  const before = await sidecar.gameServer();

  // The call is committed, but its answer never arrives.
  relay.muted = true;
  const unanswered = label(sidecar, "first", "1");
  await expect.poll(() => typesOf(log.events)).toEqual(["MetadataChanged"]);
  await gateway.stop("SIGKILL");
  relay.target = "";
  expect(await unanswered).toEqual(OK);
  await log.given(
    { type: "MetadataChanged", entity, labels: { "agones.dev/sdk-first": "edited" } },
    { type: "Allocated", entity, via: "allocator" },
  );
  log.events.length = 0;

  expect(await sidecar.rest("POST", "/ready")).toEqual(OK);
  expect(await label(sidecar, "round", "1")).toEqual(OK);
  expect((await label(sidecar, "round", "not valid")).status).toBe(400);
  const large = (key) => sidecar.rest("PUT", "/metadata/annotation", { key, value: "x".repeat(200 * 1024) });
  expect([(await large("fits")).status, (await large("overflows")).status]).toEqual([200, 400]);
  await sidecar.restart();
  expect(await sidecar.gameServer()).toEqual(before);
  const reserving = sidecar.rest("POST", "/reserve", { seconds: 60 }).then((answer) => [answer, relay.muted]);
  expect(await label(sidecar, "round", "2")).toEqual(OK);

  relay.muted = false;
  relay.target = (await log.start("sdk-gateway", start, SETTINGS)).endpoints.gateway;
  expect(await reserving).toEqual([OK, false]);
  await expect.poll(() => queuedFiles(sidecar)).toEqual([]);
  expect(log.events.map(({ type, labels }) => [type, labels?.["agones.dev/sdk-round"]])).toEqual([
    ["MetadataChanged", "1"],
    ["MetadataChanged", undefined],
    ["MetadataChanged", "2"],
  ]);
  const { status, object_meta } = await sidecar.gameServer();
  expect([status.state, object_meta.labels["agones.dev/sdk-first"]]).toEqual(["Allocated", "edited"]);

  // Now that the sidecar has seen the allocation, Ready means that the match is over.
  await sidecar.rest("POST", "/ready");
  expect(log.state.server(entity).state).toBe("Ready");
});

test("while NATS is away, Allocate waits without counting against health, and Shutdown is kept", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  const health = { periodSeconds: 1, failureThreshold: 1, initialDelaySeconds: 1 };
  const events = readyServer("game", { spec: { health } });
  await log.given(events.filter(({ type }) => type !== "ContainerStarted"));
  const { endpoints } = await log.start("sdk-gateway", start, SETTINGS);
  const sidecar = await startSidecar("game", endpoints.gateway);
  // A restarted sidecar judges nothing before the one ping below.
  await sidecar.restart();
  const frames = await sidecar.watchFrames();
  await log.given({ ...events.find(({ type }) => type === "ContainerStarted"), startedMs: 0 });
  await label(sidecar, "sees", "the-start");
  await expect.poll(() => frames.at(-1)?.result.object_meta.labels).toEqual({ "agones.dev/sdk-sees": "the-start" });
  frames.splice(0, frames.length - 1);
  log.events.length = 0;

  await nats.stop();
  await expect.poll(() => outages(sidecar).length).toBeGreaterThan(0);
  const allocating = sidecar.rest("POST", "/allocate");
  expect((await fetch(`${sidecar.endpoints.health}/ready`)).status).toBe(200);
  await sidecar.rest("POST", "/health", {});
  // A game blocked in its call stays silent for longer than its health settings allow.
  expect(await Promise.race([allocating, pause(3_000, "waiting")])).toBe("waiting");
  expect(await sidecar.rest("POST", "/shutdown")).toEqual(OK);
  await nats.start();

  expect(await allocating).toEqual(OK);
  await expect.poll(() => frames.map(({ result }) => result.status.state)).toEqual(["Ready", "Allocated", "Shutdown"]);
  expect(typesOf(log.events)).toEqual(["Allocated", "ShutdownRequested", "MatchEnded"]);
});

test("a token for another server is refused, and a rotated one is picked up", async () => {
  const log = await joinLog(await startNats());
  await log.given(readyServer("game", NO_HEALTH), readyServer("other", NO_HEALTH));
  log.events.length = 0;
  const { endpoints } = await log.start("sdk-gateway", start, SETTINGS);
  const sidecar = await startSidecar("game", endpoints.gateway, { token: tokenFor("other") });
  await expect.poll(() => outages(sidecar)[0]?.cause).toBe("the token is for another GameServer");
  const ready = await fetch(`${sidecar.endpoints.health}/ready`);
  expect([ready.status, await ready.text()]).toEqual([503, "the token is for another GameServer"]);
  await label(sidecar, "a", "b");
  expect(log.events).toEqual([]);

  writeFileSync(sidecar.tokenFile, tokenFor("game"));
  await expect.poll(() => log.events.map((event) => event.entity)).toEqual([entity]);
  expect(JSON.stringify(sidecar.logs)).not.toContain(tokenFor("other"));
});
