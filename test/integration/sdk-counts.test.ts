import { spawn } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { credentials, makeGenericClientConstructor } from "@grpc/grpc-js";
import { expect, onTestFinished, test } from "vitest";
import { start as startAllocator } from "../../services/allocator/service.ts";
import { start } from "../../services/sdk-gateway/service.ts";
import { readManifests } from "../../shared/agones/manifest.ts";
import { PUBLIC_ADDRESS_ANNOTATION } from "../../shared/agones/names.ts";
import { applyManifests } from "../../shared/domain/apply.ts";
import { SDK } from "../../shared/protos/generated/beta_pb.ts";
import { serviceDefinition } from "../../shared/rpc/grpc.ts";
import { restAllocator } from "../support/allocation.ts";
import { GAME, say } from "../support/game.ts";
import { startNats } from "../support/nats.ts";
import { joinLog } from "../support/services.ts";
import { GATEWAY_SECRET, startRelay, startSidecar, tokenFor } from "../support/sidecar.ts";
import { becomesReady } from "../support/world.ts";

const entity = "gs/default/game";
const SETTINGS = { "gateway.secret": GATEWAY_SECRET };
const MAX = "9223372036854775807";
const SEATS = "/v1beta1/counters/seats";
const TEAM = "/v1beta1/lists/team";
const MANIFEST = `
apiVersion: agones.dev/v1
kind: GameServer
metadata: {name: game}
spec:
  ports: [{name: default, containerPort: 7654}]
  health: {disabled: true}
  players: {initialCapacity: 2}
  counters: {seats: {count: 1, capacity: 10}, gold: {capacity: ${MAX}}}
  lists: {team: {capacity: 3, values: [ann]}}
  template: {spec: {containers: [{name: game, image: example/game:1}]}}
`;

async function stack() {
  const [log, relay] = await Promise.all([startNats().then(joinLog), startRelay()]);
  await log.writer.commit(applyManifests, readManifests(Buffer.from(MANIFEST), { fileName: "game.yaml" }));
  await log.given(becomesReady(entity));
  const startGateway = async () => {
    const gateway = await log.start("sdk-gateway", start, SETTINGS);
    relay.target = gateway.endpoints.gateway;
  };
  await startGateway();
  const sidecar = await startSidecar("game", relay.url, { token: tokenFor("game", log.state.server(entity).uid) });
  await sidecar.gameServer();
  log.events.length = 0;
  return { log, relay, sidecar, server: () => log.state.server(entity) };
}

const ok = (body) => ({ status: 200, body });
const refused = (text, status = 500, code = 2) => ({
  status,
  body: { code, message: expect.stringContaining(text), details: [] },
});
const seats = (count, capacity = "10") => ok({ name: "seats", count, capacity });
const team = (capacity, ...values) => ok({ name: "team", capacity, values });

test("the Node SDK makes every call, and gets every refusal as UNKNOWN", async () => {
  const { sidecar, server } = await stack();
  const { alpha, beta } = await sidecar.sdk();
  const fails = (call, text) => expect(call).rejects.toMatchObject({ code: 2, details: expect.stringContaining(text) });
  await beta.incrementCounter("seats", 5);
  await beta.decrementCounter("seats", 2);
  expect(await beta.getCounterCount("seats")).toBe(4);
  await beta.setCounterCount("seats", 9);
  await beta.setCounterCapacity("seats", 6);
  expect([await beta.getCounterCount("seats"), await beta.getCounterCapacity("seats")]).toEqual([6, 6]);
  await fails(beta.incrementCounter("seats", 1), "out of range");
  await fails(beta.decrementCounter("seats", 7), "out of range");
  await fails(beta.setCounterCapacity("seats", -1), "out of range");
  await fails(beta.incrementCounter("seats", 0), "invalid argument");
  await fails(beta.incrementCounter("constructor", 1), "not found");
  await fails(beta.getCounterCount("constructor"), "not found");

  await beta.appendListValue("team", "bo");
  await fails(beta.appendListValue("team", "bo"), "already exists");
  await beta.setListCapacity("team", 2);
  await beta.setListCapacity("team", 0);
  await fails(beta.appendListValue("team", "bo"), "out of range");
  await fails(beta.setListCapacity("team", 1001), "out of range");
  await beta.deleteListValue("team", "ann");
  await fails(beta.deleteListValue("team", "ann"), "not found");
  await fails(beta.getListValues("other"), "not found");
  expect([await beta.getListCapacity("team"), await beta.getListValues("team")]).toEqual([2, ["bo"]]);

  const connect = (id) => alpha.playerConnect(id);
  expect([await connect("a"), await connect("b"), await connect("a")]).toEqual([true, true, false]);
  await fails(connect("c"), "at capacity");
  await alpha.setPlayerCapacity(1);
  expect([await alpha.getPlayerCapacity(), await alpha.getPlayerCount()]).toEqual([1, 2]);
  expect([await alpha.playerDisconnect("a"), await alpha.playerDisconnect("a")]).toEqual([true, false]);
  expect([await alpha.isPlayerConnected("b"), await alpha.getConnectedPlayers()]).toEqual([true, ["b"]]);
  expect(server()).toMatchObject({
    counters: { seats: { count: "6", capacity: "6" } },
    lists: { team: { capacity: "2", values: ["bo"] } },
    players: { capacity: "1", ids: ["b"] },
  });
});

test("REST as Unity and Unreal send it, and int64 digit for digit", async () => {
  const { log, sidecar } = await stack();
  const gold = (count) => ok({ name: "gold", count, capacity: MAX });
  const calls = [
    ["PATCH", SEATS, { name: "gold", countDiff: 2 }, seats("3")],
    ["PATCH", SEATS, { capacity: "20", count: 15, countDiff: "-1" }, seats("14", "20")],
    ["PATCH", SEATS, { capacity: 5, countDiff: 1 }, refused("out of range")],
    ["GET", SEATS, undefined, seats("14", "20")],
    ["PATCH", SEATS, {}, refused("invalid argument")],
    ["PATCH", SEATS, "{", refused("JSON", 400, 3)],
    ["PUT", SEATS, {}, refused("Method", 501, 12)],
    ["GET", `${SEATS}/more`, undefined, refused("Not Found", 404, 5)],
    ["GET", "/v1beta1/counters/%zz", undefined, refused("percent-encoded", 400, 3)],
    ["PATCH", "/v1beta1/counters/gold", `{"count": ${MAX}}`, gold(MAX)],
    ["PATCH", "/v1beta1/counters/gold", { countDiff: MAX }, refused("out of range")],
    ["PATCH", "/v1beta1/counters/gold", { countDiff: -1 }, gold("9223372036854775806")],
    ["POST", `${TEAM}:addValue`, { value: "bo" }, team("3", "ann", "bo")],
    ["PATCH", TEAM, { name: "team", capacity: 4, values: ["cy", "bo", "cy", "ann"] }, team("4", "ann", "bo", "cy")],
    ["POST", `${TEAM}:removeValue`, { value: "ann" }, team("4", "bo", "cy")],
    ["POST", `${TEAM}:addValue`, { value: "x".repeat(513 * 1024) }, refused("out of range")],
    ["PATCH", `${TEAM}?updateMask=capacity`, { capacity: 1, values: [] }, team("1", "bo")],
    ["PATCH", `${TEAM}?update_mask=name,values`, {}, team("1")],
    ["PATCH", TEAM, { capacity: 0 }, team("0")],
    ["PATCH", TEAM, { capacity: "1000" }, team("1000")],
    ["PATCH", TEAM, {}, refused("invalid argument")],
    ["PATCH", `${TEAM}?update_mask=*`, {}, refused("invalid argument")],
    ["PATCH", TEAM, { size: 1 }, refused("size", 400, 3)],
    ["PATCH", "/v1beta1/lists/other", { capacity: 1 }, refused("not found")],
    ["GET", TEAM, undefined, team("1000")],
    ["PUT", "/alpha/player/capacity", { count: 5 }, ok({})],
    ["PUT", "/alpha/player/capacity", { count: -1 }, refused("out of range")],
    ["GET", "/alpha/player/capacity", undefined, ok({ count: "5" })],
    ["POST", "/alpha/player/connect", { playerID: "a b/c" }, ok({ bool: true })],
    ["GET", "/alpha/player/connected/a%20b%2Fc", undefined, ok({ bool: true })],
    ["GET", "/alpha/player/connected", undefined, ok({ list: ["a b/c"] })],
    ["POST", "/alpha/player/disconnect", { playerID: "a b/c" }, ok({ bool: true })],
    ["GET", "/alpha/player/count", undefined, ok({ count: "0" })],
  ];
  for (const [verb, path, body, expected] of calls) {
    expect(await sidecar.rest(verb, path, body), `${verb} ${path}`).toEqual(expected);
  }
  const getWithBody = (path) =>
    new Promise((resolve) => {
      request(sidecar.endpoints.http, { path, headers: { "content-length": 2 }, agent: false }, resolve).end("{}");
    }).then(json);
  expect(await getWithBody(SEATS)).toEqual(seats("14", "20").body);
  expect(await getWithBody("/alpha/player/connected/{0}")).toEqual({ bool: false });

  // The Node SDK rounds an int64, so this client is one that does not.
  const Client = makeGenericClientConstructor(serviceDefinition(SDK), "SDK");
  const client = new Client(sidecar.endpoints.grpc, credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
  const update = { counterUpdateRequest: { name: "gold", countDiff: 1n } };
  const reply = await new Promise((resolve) => client.updateCounter(update, (error, got) => resolve(error ?? got)));
  client.close();
  expect(reply).toMatchObject({ count: BigInt(MAX), capacity: BigInt(MAX) });
  await log.given({ type: "MetadataChanged", entity, annotations: { [PUBLIC_ADDRESS_ANNOTATION]: "play.example" } });
  expect(log.events.at(-2)).toMatchObject({ type: "CounterChanged", count: MAX, capacity: MAX });
  await expect
    .poll(async () => (await sidecar.gameServer()).status)
    .toMatchObject({ address: "play.example", counters: { gold: { count: MAX, capacity: MAX } } });
});

test("in an outage changes are checked and queued, and one that no longer fits is refused", async () => {
  const { log, relay, sidecar, server } = await stack();
  const add = (countDiff) => sidecar.rest("PATCH", SEATS, { countDiff });
  // The first is committed, but its answer never arrives.
  const { target } = relay;
  Object.assign(relay, { muted: true, target: "" });
  expect(await add(2)).toEqual(seats("3"));
  await sidecar.restart();
  expect(await add(5)).toEqual(seats("8"));
  expect(await add(3)).toEqual(refused("out of range"));
  expect(await add(1)).toEqual(seats("9"));
  const connect = async () => (await sidecar.rest("POST", "/alpha/player/connect", { playerID: "a" })).body.bool;
  expect([await connect(), await connect()]).toEqual([true, false]);
  expect(await sidecar.rest("GET", SEATS)).toEqual(seats("9"));

  await log.given({ type: "CounterChanged", entity, name: "seats", count: "7", capacity: "10" });
  Object.assign(relay, { muted: false, target });
  await expect.poll(() => server().players.ids).toEqual(["a"]);
  expect(log.events.flatMap(({ count }) => count ?? [])).toEqual(["3", "7", "8"]);
  expect(await sidecar.rest("GET", SEATS)).toEqual(seats("8"));
  const refusals = () => sidecar.logs.filter(({ msg }) => msg === "a queued call was refused");
  await expect.poll(refusals).toMatchObject([{ cause: expect.stringContaining("out of range") }]);
});

test("allocations and increments that race on one counter fill it exactly", async () => {
  const { log, sidecar, server } = await stack();
  const allocate = restAllocator((await log.start("allocator", startAllocator)).endpoints);
  await sidecar.rest("PATCH", SEATS, { count: 0, capacity: 60 });
  await sidecar.rest("POST", "/allocate");
  const oneSeat = {
    gameServerSelectors: [{ gameServerState: "ALLOCATED", counters: { seats: { minAvailable: 1 } } }],
    counters: { seats: { action: "Increment", amount: 1 } },
  };
  const times = (call) => Promise.all(Array.from({ length: 40 }, call));
  const sold = await Promise.all([
    times(() => sidecar.rest("PATCH", SEATS, { countDiff: 1 }).then(({ body }) => body.count)),
    times(() => allocate(oneSeat).then(({ reply }) => reply?.counters.seats.count)),
  ]);
  const seen = sold.flat().filter(Boolean).map(Number);
  expect(seen.sort((a, b) => a - b)).toEqual(Array.from({ length: 60 }, (_, index) => index + 1));
  expect(server().counters.seats.count).toBe("60");
});

test("the example game has a command for each change", async () => {
  const { sidecar } = await stack();
  const env = { AGONES_SDK_HTTP_PORT: sidecar.endpoints.http.split(":").at(-1) };
  const game = spawn(process.execPath, [GAME, "--port=0"], { env, stdio: ["ignore", "pipe", "ignore"] });
  onTestFinished(() => void game.kill("SIGKILL"));
  const port = Number(/:(\d+)/.exec(String(await once(game.stdout, "data")))[1]);
  const tell = (text) => say("127.0.0.1", port, text, { tries: 1, resendMs: 20_000 });
  const counter = ["COUNTER_CAPACITY seats 20", "SET_COUNT seats 12", "INCREMENT seats 3", "DECREMENT seats 1"];
  for (const text of [...counter, "LIST_CAPACITY team 2", "APPEND team bo", "REMOVE team ann", "PLAYER_CAPACITY 3"]) {
    expect(await tell(text)).toBe(`ACK: ${text}`);
  }
  expect([await tell("CONNECT a"), await tell("DISCONNECT b")]).toEqual(["true", "false"]);
  expect(await Promise.all(["COUNTER seats", "LIST team", "PLAYERS"].map(tell))).toEqual([
    '{"count":14,"capacity":20}',
    '{"values":["bo"],"capacity":2}',
    '{"ids":["a"],"capacity":3}',
  ]);
});
