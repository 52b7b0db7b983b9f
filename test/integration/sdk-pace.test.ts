import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { expect, test } from "vitest";
import { start } from "../../services/sdk-gateway/service.ts";
import { startNats } from "../support/nats.ts";
import { RELEASED_ROOT } from "../support/released.ts";
import { joinLog } from "../support/services.ts";
import { GATEWAY_SECRET, SIDECAR_MAIN, startRelay, startSidecar } from "../support/sidecar.ts";
import { readyServer } from "../support/world.ts";

const NO_HEALTH = { spec: { health: { disabled: true } } };
const keyOf = (name) => `gs/default/${name}`;
const label = (sidecar, value) => sidecar.rest("PUT", "/metadata/label", { key: "n", value: String(value) });

async function stack(events, settings = {}) {
  const log = await joinLog(await startNats());
  await log.given(...events);
  const { endpoints } = await log.start("sdk-gateway", start, { "gateway.secret": GATEWAY_SECRET, ...settings });
  return { log, url: endpoints.gateway, stateOf: (name) => log.state.server(keyOf(name)).state };
}

test("a watcher sees quick labels in order, and each of Allocated, Ready, Allocated", async () => {
  const { url } = await stack([readyServer("game", NO_HEALTH)]);
  const sidecar = await startSidecar("game", url);
  const sdk = await sidecar.sdk();
  const frames = await sidecar.watchFrames();
  await expect.poll(() => frames.length).toBe(1);
  const calls = ["1", "2", "not valid", "3", "4"].map((value) => sdk.setLabel("n", value));
  const outcomes = await Promise.allSettled([...calls, sdk.allocate(), sdk.ready(), sdk.allocate()]);
  expect(outcomes.flatMap(({ reason }, index) => (reason ? [[index, reason.code]] : []))).toEqual([[2, 3]]);
  await expect
    .poll(() =>
      frames.slice(1).map(({ result }) => `${result.object_meta.labels["agones.dev/sdk-n"]} ${result.status.state}`),
    )
    .toEqual(["1 Ready", "2 Ready", "3 Ready", "4 Ready", "4 Allocated", "4 Ready", "4 Allocated"]);
});

test("a flood is slowed, not refused or queued; it costs no health and holds up no other server", async () => {
  const health = { periodSeconds: 1, failureThreshold: 2, initialDelaySeconds: 1 };
  const isStart = ({ type }) => type === "ContainerStarted";
  const loudEvents = readyServer("loud", { spec: { health } });
  const events = [
    loudEvents.filter((event) => !isStart(event)),
    readyServer("quiet", NO_HEALTH),
    readyServer("burst", NO_HEALTH),
  ];
  // Low enough that it is the gateway that slows the calls, even on a busy machine.
  const { log, url, stateOf } = await stack(events, { "gateway.callsPerSecond": 5 });
  const [loud, quiet, burst] = await Promise.all(["loud", "quiet", "burst"].map((name) => startSidecar(name, url)));
  await Promise.all([loud, quiet, burst].map((sidecar) => sidecar.gameServer()));
  await log.given({ ...loudEvents.find(isStart), startedMs: 0 });
  const landed = (name) =>
    log.events.filter(({ entity, type }) => entity === keyOf(name) && type === "MetadataChanged").length;

  const beganMs = Date.now();
  let returned = 0;
  const atOnce = Promise.all(Array.from({ length: 25 }, (_, n) => label(burst, n).finally(() => returned++)));
  // A game with one thread, which never gets to its ping.
  const inTurn = (async () => {
    for (let n = 0; n < 25; n++) expect((await label(loud, n)).status).toBe(200);
    return stateOf("loud");
  })();
  await expect.poll(() => returned).toBeGreaterThan(5);
  await label(quiet, 1);
  expect(returned).toBeLessThan(25);
  expect(new Set((await atOnce).map(({ status }) => status))).toEqual(new Set([200]));
  expect(landed("burst")).toBe(25);
  expect(Date.now() - beganMs).toBeGreaterThanOrEqual(3_900);
  expect(await inTurn).toBe("Ready");
});

const RELEASED_SIDECAR = join(RELEASED_ROOT, "dist/services/sidecar/main.js");
const SIDECARS = { "this release": SIDECAR_MAIN, "the previous release": RELEASED_SIDECAR };

test.for(Object.keys(SIDECARS))("large changes wait, and cost a sidecar of %s no match", async (release, { skip }) => {
  const main = SIDECARS[release];
  skip(!existsSync(main), "the previous release has not been built");
  const health = { periodSeconds: 1, failureThreshold: 2, initialDelaySeconds: 1 };
  const { log, url, stateOf } = await stack([readyServer("game", { spec: { health } })]);
  const sidecar = await startSidecar("game", url, { main });
  const annotate = (letter) => sidecar.rest("PUT", "/metadata/annotation", { key: "a", value: letter.repeat(250_000) });
  await sidecar.rest("POST", "/health", {});

  const beganMs = performance.now();
  expect((await annotate("a")).status).toBe(200);
  // A game with one thread, which gets neither to its ping nor to its claim for longer than each allows.
  await sidecar.rest("POST", "/health", {});
  const waiting = annotate("b");
  await log.given({ type: "Allocated", entity: keyOf("game"), via: "allocator", claimWithinMs: 1_500 });
  expect((await waiting).status).toBe(200);
  expect((await sidecar.rest("POST", "/allocate")).status).toBe(200);
  expect(performance.now() - beganMs).toBeGreaterThan(4_000);
  expect(stateOf("game")).toBe("Allocated");
  await sidecar.rest("POST", "/shutdown");
  await expect.poll(() => log.state.server(keyOf("game")).ending?.reason).toBe("SdkShutdown");
  expect(log.events.filter(({ type }) => type === "MetadataChanged")).toHaveLength(2);
  expect(sidecar.logs.filter(({ msg }) => msg === "connected to the gateway")).toHaveLength(1);
});

test("a claim ends a server only if its game could have been heard", async () => {
  const names = ["confirms", "misses", "cut-off"];
  const { log, url, stateOf } = await stack(names.map((name) => readyServer(name, NO_HEALTH)));
  const relay = Object.assign(await startRelay(), { target: url });
  const sidecars = await Promise.all(names.map((name) => startSidecar(name, name === "cut-off" ? relay.url : url)));
  await Promise.all(sidecars.map((sidecar) => sidecar.gameServer()));
  const [confirms, , cutOff] = sidecars;
  Object.assign(relay, { muted: true, target: "" });
  await log.given(
    names.map((name) => ({ type: "Allocated", entity: keyOf(name), via: "allocator", claimWithinMs: 1_500 })),
  );
  await confirms.rest("POST", "/allocate");

  await expect.poll(() => log.state.server(keyOf("misses")).ending?.reason).toBe("Unclaimed");
  await pause(500);
  expect(names.map(stateOf)).toEqual(["Allocated", "Shutdown", "Allocated"]);

  await cutOff.restart();
  const waiting = cutOff.rest("POST", "/allocate");
  Object.assign(relay, { muted: false, target: url });
  await waiting;
  const { state, claimWithinMs } = log.state.server(keyOf("cut-off"));
  expect([state, claimWithinMs]).toEqual(["Allocated", undefined]);
});
