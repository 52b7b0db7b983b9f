import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { start as allocator } from "../../services/allocator/service.ts";
import { PROBE_STREAM, probedLimit, statedLimit } from "../../services/archivist/budget.ts";
import { start as archivist } from "../../services/archivist/service.ts";
import { STREAM } from "../../shared/log/nats-log.ts";
import { Snapshots } from "../../shared/log/snapshots.ts";
import { systemClock } from "../../shared/support/clock.ts";
import { restAllocator } from "../support/allocation.ts";
import { seriesOf } from "../support/metrics.ts";
import { startNats } from "../support/nats.ts";
import { startNatsCluster } from "../support/nats-cluster.ts";
import { joinLog, silentLogger } from "../support/services.ts";
import { readyServer, serverApplied, World } from "../support/world.ts";

const MB = 1_000_000;
const limitedTo = (bytes) => (text) => text.replace(/max_file_store: \w+/, `max_file_store: ${bytes}`);
const managerOf = ({ reader }) => reader.log.connection.jetstreamManager();
const figuresOf = async (service) => seriesOf(await service.metrics());
const storedBytes = (series) =>
  ["log", "snapshots", "matches"].reduce((sum, part) => sum + series[`matchyard_store_bytes{part=${part}}`], 0);

/** Adds a quarter of a megabyte to the log, and leaves the state as large as it was. */
const rewrite = (log) =>
  log.given(serverApplied("busy", { annotations: { noise: randomBytes(187_500).toString("base64") } }));

test("three servers take three times their limit, with no setting, and every allocation succeeds", async () => {
  const limitBytes = 24 * MB;
  const nats = await startNatsCluster(undefined, { edit: limitedTo(limitBytes) });
  const log = await joinLog(nats);
  await log.given(new World().node().events, readyServer("idle", { labels: { idle: "yes" } }));
  const service = await (await joinLog(nats)).start("archivist", archivist);
  const allocate = restAllocator((await log.start("allocator", allocator)).endpoints);
  await expect.poll(async () => (await figuresOf(service)).matchyard_store_budget_bytes).toBeGreaterThan(0);

  const manager = await managerOf(log);
  let peakBytes = 0;
  for (let round = 0; round < (3 * limitBytes) / MB; round++) {
    // At most 8 MB a second, which fills this store in three.
    const paced = delay(125);
    for (let write = 0; write < 4; write++) await rewrite(log);
    await log.given(readyServer(`s${round}`, { labels: { idle: "no" } }));
    const answer = await allocate({ gameServerSelectors: [{ matchLabels: { idle: "no" } }] });
    expect(answer).toMatchObject({ code: 0, reply: { gameServerName: `s${round}` } });
    peakBytes = Math.max(peakBytes, (await manager.getAccountInfo()).storage / 3);
    await paced;
  }
  console.log(`the store peaked at ${Math.round((100 * peakBytes) / limitBytes)}% of its limit`);

  await expect.poll(async () => storedBytes(await figuresOf(service))).toBeLessThanOrEqual(limitBytes / 2);
  const series = await figuresOf(service);
  expect(series.matchyard_budget_trims_total).toBeGreaterThan(0);
  expect(series.matchyard_trimmed_history_seconds).toBeGreaterThan(0);
  const { state } = await joinLog(nats);
  expect([state.server("gs/default/idle").state, state.count("gs")]).toEqual(["Ready", log.state.count("gs")]);
});

test("a server that is too full for a snapshot is trimmed, no further than the budget needs", async () => {
  const nats = await startNatsCluster(["n1"], { edit: limitedTo(5 * MB) });
  const log = await joinLog(nats);
  const snapshots = new Snapshots(log.reader.log, silentLogger);
  for (let step = 0; step < 4; step++) {
    for (let write = 0; write < 4; write++) await rewrite(log);
    await snapshots.save(log.state);
  }
  await rewrite(log);
  await expect(snapshots.save(log.state)).rejects.toThrow();
  const refused = rewrite(log);
  await log.start("archivist", archivist, { "archivist.retentionBytes": 3.5 * MB });
  await refused;
  await expect.poll(() => log.state.horizon).toBe(8);
  expect((await log.reader.log.head()).first).toBe(8);
});

test("a log that is over budget and has no snapshot is brought within it", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  for (let write = 0; write < 12; write++) await rewrite(log);
  const service = await log.start("archivist", archivist, { "nats.storeBytes": 4 * MB });
  await expect.poll(async () => storedBytes(await figuresOf(service))).toBeLessThan(2 * MB);
  expect((await joinLog(nats)).state.server("gs/default/busy")).toEqual(log.state.server("gs/default/busy"));
});

test("the limit is read from the account or the stream, and else found by asking for room", async () => {
  const inAccount = (text) =>
    `${limitedTo(100 * MB)(text).replace(/authorization.*/, "")}
    accounts { games { jetstream { max_file: ${60 * MB} }, users: [{ user: games, password: games }] } }
    no_auth_user: games\n`;
  const { settings } = await startNatsCluster(["n1"], { edit: inAccount });
  const limited = await managerOf(await joinLog({ settings: { ...settings, "nats.token": "" } }));
  expect(await statedLimit(limited)).toBe(60 * MB);
  await limited.streams.update(STREAM, { max_bytes: 40 * MB });
  expect(await statedLimit(limited)).toBe(40 * MB);

  const lone = await managerOf(await joinLog(await startNatsCluster(["n1"], { edit: limitedTo(2 ** 40) })));
  await lone.streams.add({ name: PROBE_STREAM, max_bytes: 2 ** 39 });
  expect(await statedLimit(lone)).toBe(Infinity);
  expect((await probedLimit(lone, 2 ** 39)) / 2 ** 40).toBeCloseTo(0.9, 1);
  expect(await lone.streams.names().next()).toEqual([STREAM]);
  expect(await probedLimit(await managerOf(await joinLog(await startNats())), 0)).toBe(Infinity);
});

test("a jump of both clocks trims nothing, and time that really passes does", async () => {
  const log = await joinLog(await startNats());
  const { log: stream } = log.reader;
  const snapshots = new Snapshots(stream, silentLogger);
  for (const name of ["a", "b", "c"]) {
    await log.given(readyServer(name));
    if (name !== "a") await snapshots.save(log.state);
  }
  onTestFinished(() => void vi.restoreAllMocks());
  const passes = vi.spyOn(Snapshots.prototype, "sweep");
  async function expectFirstAfterTwoPasses(first) {
    const earlier = passes.mock.calls.length;
    await expect.poll(() => passes.mock.calls.length).toBeGreaterThan(earlier + 2);
    expect((await stream.head()).first).toBe(first);
  }
  await log.start("archivist", archivist, { "archivist.retentionSeconds": 3_600, "archivist.snapshotSeconds": 0.05 });
  await expectFirstAfterTwoPasses(1);

  const yearMs = 365 * 86_400_000;
  const head = stream.head.bind(stream);
  const jumps = [
    vi.spyOn(stream, "head").mockImplementation(async () => ({ ...(await head()), nowMs: Date.now() + yearMs })),
    vi.spyOn(systemClock, "now").mockImplementation(() => Date.now() + yearMs),
  ];
  await expectFirstAfterTwoPasses(1);
  for (const jump of jumps) jump.mockRestore();

  vi.spyOn(systemClock, "monotonic").mockImplementation(() => performance.now() + 3_600_000);
  await expect.poll(async () => (await stream.head()).first).toBe(2);
});
