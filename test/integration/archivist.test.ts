import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { start as allocator } from "../../services/allocator/service.ts";
import { start as api } from "../../services/api/service.ts";
import { start as archivist } from "../../services/archivist/service.ts";
import { BUCKET, Bucket } from "../../shared/log/bucket.ts";
import { UnavailableError } from "../../shared/log/errors.ts";
import { Reader } from "../../shared/log/reader.ts";
import { packState } from "../../shared/log/snapshot-format.ts";
import { Snapshots } from "../../shared/log/snapshots.ts";
import { deferred } from "../../shared/support/async.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { restAllocator } from "../support/allocation.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, MAIN, silentLogger } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";
import { fleetSpec, readyServer, serverApplied, World } from "../support/world.ts";

const QUICK = { "archivist.retentionSeconds": 0.3, "archivist.snapshotSeconds": 0.05 };
const plain = (state) => ({ ...state, entities: new Map([...state.entities()].map((entity) => [entity.key, entity])) });
const positions = (snapshots) => snapshots.map(({ position }) => position);

async function setUp() {
  const nats = await startNats();
  const world = await joinLog(nats);
  const { log } = world.reader;
  const logger = { error: vi.fn() };
  const snapshots = new Snapshots(log, logger);
  const { streams } = await log.connection.jetstreamManager();
  const loseChunks = ({ nuid }) => streams.purge(`OBJ_${BUCKET}`, { filter: `$O.${BUCKET}.C.${nuid}` });
  const add = async (name) => {
    await world.given(readyServer(name));
    return snapshots.save(world.state);
  };
  const stored = () => snapshots.list(world.state.logId);
  return { nats, world, log, logger, snapshots, streams, loseChunks, add, stored };
}

test("a snapshot above the payload limit, plus the tail, equals the full fold", async () => {
  const { nats, world, log, snapshots } = await setUp();
  for (let n = 0; n < 48; n++) {
    await world.given(serverApplied(`big-${n}`, { annotations: { noise: randomBytes(180_000).toString("base64") } }));
  }
  const rooms = { count: "9223372036854775806", capacity: "9223372036854775807" };
  await world.given(readyServer("a", { spec: { counters: { rooms } } }));
  const { size, name } = await snapshots.save(world.state);
  expect(size).toBeGreaterThan(log.connection.info.max_payload);
  await world.given(readyServer("b"));
  await log.trim(49);
  const { state } = await joinLog(nats);
  expect(plain(state)).toEqual(plain(world.state));
  expect(state.server("gs/default/a").counters).toEqual({ rooms });
  const standard = await log.connection.jetstream().views.os(BUCKET);
  expect((await standard.getBlob(name)).length).toBe(size);
});

test("a corrupt snapshot falls back to an older one, loudly; an absent NATS is not corruption", async () => {
  const { nats, world, log, logger, snapshots, loseChunks, add, stored } = await setUp();
  await add("a");
  await add("b");
  const altered = await add("c");
  const lost = await add("d");
  const baseAt = async (bound) => (await snapshots.baseFor(await log.head(), bound)).position;
  expect([await baseAt(), await baseAt({ position: 3 }), await baseAt({ timeMs: 0 })]).toEqual([0, 3, 0]);
  await log.trim(2);
  await Promise.all([loseChunks(lost), loseChunks(altered)]);
  await log.connection.jetstream().publish(`$O.${BUCKET}.C.${altered.nuid}`, "other bytes");
  const head = await log.head();
  expect((await snapshots.newest(head)).position).toBe(2);
  expect(logger.error.mock.calls.map(([{ position }]) => position)).toEqual([4, 3]);
  expect([await baseAt(), await baseAt({ position: 4 }), await baseAt({ timeMs: 0 })]).toEqual([1, 2, 1]);
  expect(plain((await joinLog(nats)).state)).toEqual(plain(world.state));

  const [oldest] = await stored();
  logger.error.mockClear();
  await log.connection.close();
  await expect(snapshots.load(oldest)).rejects.toThrow(UnavailableError);
  await expect(snapshots.newest(head)).rejects.toThrow(UnavailableError);
  expect(logger.error).not.toHaveBeenCalled();
});

test("a reader that is overtaken by a trim while it follows reloads", async () => {
  const { world, log, snapshots, add } = await setUp();
  await add("a");
  const resumed = deferred();
  const paused = {
    head: () => log.head(),
    async *follow(from, signal) {
      for await (const record of log.follow(from, signal)) {
        yield record;
        break;
      }
      await resumed.promise;
      yield* log.follow(from + 1, signal);
    },
  };
  const loadSnapshot = (head) => snapshots.newest(head);
  const reader = new Reader({ log: paused, clock: systemClock, logger: silentLogger, loadSnapshot });
  onTestFinished(() => reader.stop());
  const reloaded = vi.fn();
  reader.onReload.add(reloaded);
  await reader.start();
  for (const name of ["b", "c", "d"]) await add(name);
  await log.trim(3);
  resumed.resolve();
  await expect.poll(() => reader.current && reader.state.position).toBe(4);
  expect([reloaded.mock.calls.length, reader.damage]).toEqual([1, undefined]);
  expect(plain(reader.state)).toEqual(plain(world.state));
});

test("with two archivists, a server idle for longer than the retention is allocated after a restart", async () => {
  const { nats, world, log, stored } = await setUp();
  const other = await joinLog(nats);
  await world.given(new World().node().events, readyServer("idle"), readyServer("gone"));
  await world.given({ type: "GameServerDeleted", entity: "gs/default/gone" });
  await Promise.all([world, other].map((host) => host.start("archivist", archivist, QUICK)));
  for (let n = 0; world.state.horizon <= 2 && n < 200; n++) {
    const { position } = await world.given(serverApplied(`later-${n}`));
    await expect.poll(async () => (await stored()).at(-1)?.position).toBeGreaterThanOrEqual(position);
  }
  expect((await log.head()).first).toBeGreaterThan(2);
  expect(world.state.versionOf("gs/default/gone")).toBeNull();

  await nats.stop();
  await nats.start();
  const restarted = await joinLog(nats);
  const { endpoints } = await restarted.start("allocator", allocator);
  expect(await restAllocator(endpoints)()).toMatchObject({ code: 0, reply: { gameServerName: "idle" } });
});

test("the archivist replaces a corrupt snapshot, and finishes what a killed one began", async () => {
  const { world, log, snapshots, streams, loseChunks, add, stored } = await setUp();
  await add("a");
  await add("b");
  await loseChunks(await add("c"));
  await log.trim(2);
  const { nuid } = await new Bucket(log.connection).upload("cut-short", {}, packState(world.state));
  await world.start("archivist", archivist, QUICK);
  await expect.poll(() => world.state.horizon).toBe(2);
  await expect.poll(async () => positions(await stored()).at(-1)).toBeGreaterThan(2);
  expect(await snapshots.load((await stored()).at(-1))).toBeDefined();
  expect((await log.head()).first).toBe(2);

  const chunks = async () => (await streams.info(`OBJ_${BUCKET}`, { subjects_filter: ">" })).state.subjects;
  expect(await chunks()).toHaveProperty([`$O.${BUCKET}.C.${nuid}`]);
  await snapshots.sweep(0);
  expect(await chunks()).not.toHaveProperty([`$O.${BUCKET}.C.${nuid}`]);
});

test("events are filtered, on a trimmed log too", async () => {
  const { world, log, snapshots } = await setUp();
  const metadata = { labels: {}, annotations: {} };
  await world.given(serverApplied("old"));
  await world.given(readyServer("a", { labels: { "agones.dev/fleet": "arena" } }), readyServer("b", { node: "n2" }));
  await snapshots.save(world.state);
  await log.trim(2);
  await world.given(
    { type: "FleetApplied", entity: "fleet/default/arena", uid: "u", metadata, spec: fleetSpec(0) },
    new World().node("n2").events,
    ["a", "b"].map((name) => ({ type: "Allocated", entity: `gs/default/${name}`, via: "allocator" })),
  );
  await snapshots.save(world.state);
  const between = world.state.timeMs;
  await expect.poll(() => Date.now()).toBeGreaterThan(between + 1);
  await world.given({ type: "GameServerDeleted", entity: "gs/default/b" });

  const { endpoints } = await world.start("api", api, { "api.token": "token" });
  const get = (query) => fetch(`${endpoints.api}/v1/events?${query}`, { headers: { authorization: "Bearer token" } });
  const summary = (text) =>
    (text.match(/.+/g) ?? []).map(JSON.parse).map((event) => `${event.position}.${event.index}`);
  const seen = async (query) => summary(await (await get(query)).text());
  const time = (ms) => new Date(ms).toISOString();
  expect(await seen("")).toEqual(["3.0", "3.1", "3.2", "3.3", "4.0", "4.1"]);
  expect(await seen("fleet=arena")).toEqual(["3.0", "3.2"]);
  expect(await seen("fleet=arena&namespace=other")).toEqual([]);
  expect(await seen("node=n2")).toEqual(["3.1", "3.3", "4.0", "4.1"]);
  expect(await seen("type=allocated&type=FleetApplied")).toEqual(["3.0", "3.2", "3.3"]);
  expect(await seen(`since=${time(between + 1)}`)).toEqual(["4.0", "4.1"]);
  expect(await seen(`since=${time(between)}&until=${time(between)}`)).toEqual(["3.0", "3.1", "3.2", "3.3"]);
  expect(await seen("from=3&index=3")).toEqual(["3.3", "4.0", "4.1"]);
  const message = "position 2 has fallen out of retention: events start at position 3";
  expect(await (await get("from=2")).json()).toMatchObject({ code: 410, message });

  const cli = (...args) =>
    runProgram(process.execPath, [MAIN, "--server", endpoints.api, "events", ...args], {
      env: { ...process.env, MATCHYARD_TOKEN: "token" },
    });
  const [found, misspelt] = await Promise.all([
    cli("--node", "n2", "--type", "Allocated,GameServerDeleted", "--since", "1h ago", "-o", "json"),
    cli("--type", "Alocated"),
  ]);
  expect(summary(found.stdout), found.stderr).toEqual(["3.3", "4.1"]);
  expect(misspelt).toMatchObject({ code: 1, stderr: expect.stringContaining("did you mean Allocated?") });
});
