// Lists of matches through the api and the command line, and the index behind them.
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { parse as parseYaml } from "yaml";
import { start as archivist } from "../../services/archivist/service.ts";
import { Bucket, MATCH_BUCKET } from "../../shared/log/bucket.ts";
import { gapsOf } from "../../shared/log/match-ranges.ts";
import { MatchSegments } from "../../shared/log/match-segments.ts";
import { Snapshots } from "../../shared/log/snapshots.ts";
import { schemaValidator, startApi, TOKENS } from "../support/api.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, MAIN, silentLogger } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";
import { readyServer } from "../support/world.ts";

const keyOf = (server) => (server.includes("/") ? `gs/${server}` : `gs/default/${server}`);
const allocated = (server, match, labels = {}) => ({
  type: "Allocated",
  entity: keyOf(server),
  via: "allocator",
  labels: { match, ...labels },
});
const finished = (server) => ({ type: "Readied", entity: keyOf(server), call: { session: "game", number: 1 } });
const crashed = (server) => ({ type: "MarkedUnhealthy", entity: keyOf(server), reason: "GameCrashed", message: "" });
const namesOf = (items) => items.map(({ labels }) => labels.match);
const fileAt = (path) => fileURLToPath(new URL(path, import.meta.url));
const cli = (...args) => runProgram(process.execPath, [MAIN, "get", ...args]);

/** An api with a reader of its own, which has seen nothing of what came before. */
async function newApi(nats) {
  const api = await startApi(await joinLog(nats));
  const ask = (query) => api.call(`/v1/matches?${new URLSearchParams(query)}`, { token: TOKENS["api.readToken"] });
  const page = async (query = {}) => (await ask(query)).json();
  async function list(query = {}) {
    const { items, continue: next } = await page(query);
    return next ? [...items, ...(await list({ ...query, continue: next }))] : items;
  }
  return { ...api, ask, page, list, names: async (query) => namesOf(await list(query)) };
}

async function playInTurn(log, ...matches) {
  for (const match of matches) await log.given(allocated("a", match), finished("a"));
}

test("matches are found by each filter after their server is gone, in memory, in the log and in the index", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  const live = await newApi(nats);
  const inArena = { labels: { "agones.dev/fleet": "arena" }, node: "node-2" };
  await log.given(readyServer("a"), readyServer("b", inArena), readyServer("c", { namespace: "other" }));
  await log.given(readyServer("unclaimed"), allocated("unclaimed", "never"));
  await log.given({ type: "ShutdownRequested", entity: keyOf("unclaimed"), reason: "Unclaimed", message: "" });
  await log.given(allocated("b", "long", { mode: "duel" }), allocated("a", "early"));
  await log.given(finished("a"));
  const betweenMs = log.state.timeMs + 1;
  await expect.poll(Date.now).toBeGreaterThan(betweenMs + 1);
  await log.given(allocated("a", "running"), allocated("other/c", "elsewhere"));
  await log.given(crashed("b"), { type: "GameServerDeleted", entity: keyOf("b") }, finished("other/c"));

  const between = new Date(betweenMs).toISOString();
  async function expectFound(api) {
    for (const [query, names] of [
      [{}, ["running", "elsewhere", "long", "early"]],
      [{ limit: 1 }, ["running", "elsewhere", "long", "early"]],
      [{ namespace: "other", fleet: "" }, ["elsewhere"]],
      [{ labelSelector: "match in (early,running,never)" }, ["running", "early"]],
      [{ labelSelector: "mode" }, ["long"]],
      [{ labelSelector: "!mode,match!=early" }, ["running", "elsewhere"]],
      [{ fleet: "arena" }, ["long"]],
      [{ node: "node-1", server: "a" }, ["running", "early"]],
      [{ outcome: "cut-short" }, ["long"]],
      [{ outcome: "RUNNING" }, ["running"]],
      [{ since: between }, ["running", "elsewhere", "long"]],
      [{ until: between }, ["long", "early"]],
      [{ since: between, until: between }, ["long"]],
    ]) {
      expect(await api.names(query), JSON.stringify(query)).toEqual(names);
    }
  }
  await expectFound(live);
  const [lost] = await live.list({ outcome: "CutShort" });
  expect(lost).toEqual({
    ...{ namespace: "default", server: "b", uid: "uid-b", fleet: "arena", node: "node-2" },
    ...{ outcome: "CutShort", reason: "GameCrashed", causedByBuild: true },
    started: expect.any(String),
    ended: new Date(log.state.timeMs).toISOString(),
    lengthSeconds: (log.state.timeMs - Date.parse(lost.started)) / 1000,
    labels: { "agones.dev/fleet": "arena", match: "long", mode: "duel" },
  });

  const late = await newApi(nats);
  await expectFound(late);
  await log.start("archivist", archivist);
  const segments = new MatchSegments(log.reader.log.connection, silentLogger);
  await expect.poll(() => segments.list(log.state.logId)).toHaveLength(1);
  const folds = vi.spyOn(Snapshots.prototype, "baseFor");
  onTestFinished(() => folds.mockRestore());
  await expectFound(late);
  expect(await late.list({ outcome: "CutShort" })).toEqual([lost]);
  expect(folds).not.toHaveBeenCalled();

  for (const query of [
    { outcome: "won" },
    { limit: 0 },
    { since: "soon" },
    { continue: "x" },
    { labelSelector: "=" },
  ]) {
    expect((await live.ask(query)).status, JSON.stringify(query)).toBe(400);
  }

  const feed = await (await live.call("/v1/events?type=MatchEnded&fleet=arena")).text();
  const event = JSON.parse(feed);
  expect(event).toMatchObject({ type: "MatchEnded", outcome: "CutShort", time: lost.ended, labels: lost.labels });
  const errorsOf = schemaValidator(await (await live.call("/v1/openapi.json")).json());
  expect(errorsOf(["components", "schemas", "MatchEndedEvent"], event)).toEqual([]);

  const stack = ["--server", live.url, "--token", TOKENS["api.readToken"]];
  const { stdout } = await cli("matches", "-A", "--until", "today", "--since", "2h", "-o", "json", ...stack);
  expect(namesOf(JSON.parse(stdout).items)).toEqual(["running", "elsewhere", "long", "early"]);
  const table = await cli("match", "--limit", "2", ...stack);
  expect(table.stdout).toMatch(/^SERVER .*\na +Running .*\nb +CutShort +GameCrashed .* match=long,mode=duel\n$/);
  expect(table.stderr).toContain("more than these 2");
});

test("no match is skipped or repeated when matches end between pages, whichever api gives a page", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  const first = await newApi(nats);
  const servers = ["a", "b", "c", "d", "e"];
  await log.given(servers.flatMap((name) => [...readyServer(name), allocated(name, `old-${name}`), finished(name)]));
  await log.given(servers.map((name) => allocated(name, name)));
  const expected = await first.names();
  expect(expected).toEqual([...servers, ...servers.map((name) => `old-${name}`).reverse()]);

  const all = await first.page({ limit: 2 });
  const running = await first.page({ limit: 2, outcome: "Running" });
  await expect.poll(Date.now).toBeGreaterThan(log.state.timeMs + 1);
  await log.given(finished("a"), finished("c"), crashed("e"), allocated("c", "new"));
  await log.given(finished("c"), allocated("a", "newer"));
  for (const api of [first, await newApi(nats)]) {
    expect([...namesOf(all.items), ...(await api.names({ limit: 2, continue: all.continue }))]).toEqual(expected);
    expect(await api.names({ limit: 2, outcome: "Running", continue: running.continue })).toEqual(["c", "d", "e"]);
  }

  const cursor = JSON.parse(Buffer.from(all.continue, "base64url").toString());
  const ofOtherLog = Buffer.from(JSON.stringify({ ...cursor, log: "replaced" })).toString("base64url");
  expect((await first.ask({ continue: ofOtherLog })).status).toBe(409);
});

test("two archivists index each match, mend a corrupt segment, and drop what history no longer reaches", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  const { connection } = log.reader.log;
  const snapshots = new Snapshots(log.reader.log, silentLogger);
  const segments = new MatchSegments(connection, silentLogger);
  await log.given(readyServer("a"));
  await playInTurn(log, "1", "2");
  const trimPosition = log.state.position;
  await snapshots.save(log.state);
  await playInTurn(log, "3");
  await segments.save("replaced", { after: 0, through: 2 }, []);
  await segments.save(log.state.logId, { after: 3, through: 1_000 }, []);

  const often = { "archivist.snapshotSeconds": 0.05 };
  for (const member of [log, await joinLog(nats)]) await member.start("archivist", archivist, often);
  await playInTurn(log, "4", "5");
  const { position: through } = log.state;
  const isIndexed = async () => {
    const stored = await segments.listAll();
    const areValid = stored.every((segment) => segment.logId === log.state.logId && segment.through < 1_000);
    return areValid && gapsOf({ after: 0, through }, stored).length === 0;
  };
  await expect.poll(isIndexed).toBe(true);
  const api = await newApi(nats);
  expect(await api.names({ limit: 2 })).toEqual(["5", "4", "3", "2", "1"]);

  const { streams } = await connection.jetstreamManager();
  await streams.purge(`OBJ_${MATCH_BUCKET}`, { filter: `$O.${MATCH_BUCKET}.C.>` });
  expect(await api.names()).toEqual(["5", "4", "3", "2", "1"]);
  await expect.poll(isIndexed).toBe(true);

  await log.reader.log.trim(trimPosition);
  expect(await api.names()).toEqual(["5", "4", "3"]);
  await expect.poll(async () => (await segments.listAll()).some(({ through }) => through <= trimPosition)).toBe(false);
  expect(await new Bucket(connection).names()).not.toContainEqual(expect.stringMatching(/^v1_/));
});

test("large labels close a page and a segment early", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  const labels = Object.fromEntries(
    Array.from({ length: 8_000 }, (_, n) => [`key-${n}`.padEnd(60, "k"), "v".repeat(60)]),
  );
  await log.given(readyServer("a", { labels }));
  await log.start("archivist", archivist);
  await playInTurn(log, "1", "2", "3", "4", "5", "6");
  const segments = new MatchSegments(log.reader.log.connection, silentLogger);
  await expect.poll(async () => (await segments.listAll()).some(({ endedMs }) => endedMs > 0)).toBe(true);
  const api = await newApi(nats);
  const { items, continue: next } = await api.page();
  expect([namesOf(items), await api.names({ continue: next })]).toEqual([["6", "5", "4", "3", "2"], ["1"]]);
  expect(await api.list({ labelSelector: "match=1" })).toMatchObject([{ labels }]);
});

test("archives from before MatchEnded give their matches", async () => {
  const summary = ({ server, outcome, reason }) => [server, outcome, reason];
  const incident = await cli("matches", "-f", fileAt("../../infra/example/incident.gz"), "-o", "yaml");
  expect(parseYaml(incident.stdout).items.map(summary)).toEqual([
    ["arena-29lkn-pchlw", "Running", undefined],
    ["arena-29lkn-56sjg", "Running", undefined],
    ["arena-29lkn-dsb5x", "CutShort", "NodeMigration"],
  ]);
  const fixture = await cli("matches", "-A", "--file", fileAt("../fixtures/format-1/archive.gz"), "-o", "json");
  expect(JSON.parse(fixture.stdout).items.map(summary)).toEqual([
    ["arena-mfj86-glmbm", "Running", undefined],
    ["arena-mfj86-47t4d", "Running", undefined],
  ]);
});

test("a flag for matches is refused with another kind", async () => {
  expect(await cli("gs", "--since", "2h")).toMatchObject({ code: 1, stderr: expect.stringContaining("get matches") });
});
