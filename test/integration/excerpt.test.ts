// The commit index, between a real archivist and real apis.
import { expect, onTestFinished, test, vi } from "vitest";
import { start as archivist } from "../../services/archivist/service.ts";
import { readArchive } from "../../services/tools/replay/archive-reader.ts";
import { explain } from "../../services/tools/replay/explain/explain.ts";
import { MATCH_BUCKET } from "../../shared/log/bucket.ts";
import { ROW_BYTES } from "../../shared/log/commit-rows.ts";
import { CommitSegments } from "../../shared/log/commit-segments.ts";
import { MatchSegments } from "../../shared/log/match-segments.ts";
import { RecentCommits } from "../../shared/log/recent-commits.ts";
import { Snapshots } from "../../shared/log/snapshots.ts";
import { startApi } from "../support/api.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, silentLogger } from "../support/services.ts";
import { readyServer } from "../support/world.ts";

const subject = "gs/default/a";

/** Resolves with the status, if the api refuses. */
async function explainFrom(api, path) {
  const response = await api.call(path);
  const text = await response.text();
  if (!response.ok) return response.status;
  async function* lines() {
    yield* text.split("\n");
  }
  return explain(await readArchive(lines(), path, { isExcerpt: path.includes("excerpt") }), { subject });
}

test("an excerpt comes from memory or from the index, which is filled, mended and trimmed", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  const { connection } = log.reader.log;
  const snapshots = new Snapshots(log.reader.log, silentLogger);
  const segments = new CommitSegments(connection, silentLogger);
  const excerpt = (api) => explainFrom(api, "/v1/archive/excerpt?name=a");
  const whole = (api) => explainFrom(api, "/v1/archive");

  const early = await startApi(log);
  await log.given(readyServer("b"));
  await log.given(readyServer("a"));
  await snapshots.save(log.state);
  const trimPosition = log.state.position;
  await log.given({ type: "Allocated", entity: subject, via: "allocator" });
  // These fill more than one chunk of a segment.
  await log.given(Array.from({ length: 5_000 }, (_, n) => ({ type: "Readied", entity: `gs/default/other-${n}` })));
  await log.given({ type: "GameServerDeleted", entity: subject });
  await snapshots.save(log.state);
  const expected = await whole(early);
  expect(expected.answer.join(" ")).toContain("A match was on it");
  expect(await excerpt(early)).toEqual(expected);
  expect(await explainFrom(early, "/v1/archive/excerpt?name=absent")).toBe(404);

  const lateLog = await joinLog(nats);
  const late = await startApi(lateLog);
  expect(await excerpt(late)).toBe(404);
  await lateLog.start("archivist", archivist, { "archivist.snapshotSeconds": 0.2 });
  const told = async () => (await excerpt(late)).timeline;
  await expect.poll(told).toEqual(expected.timeline);

  const { streams } = await connection.jetstreamManager();
  const names = async () => (await segments.listAll()).map(({ name }) => name);
  const corrupted = await names();
  await streams.purge(`OBJ_${MATCH_BUCKET}`, { filter: `$O.${MATCH_BUCKET}.C.>` });
  await expect.poll(told).toEqual(expected.timeline);
  expect(await names()).not.toEqual(corrupted);

  await log.reader.log.trim(trimPosition);
  await expect.poll(async () => (await segments.listAll()).every(({ after }) => after >= trimPosition)).toBe(true);
  const trimmed = await whole(late);
  expect(trimmed.snapshot.position).toBe(trimPosition);
  await expect.poll(told).toEqual(trimmed.timeline);
});

test("an excerpt is still given if a segment is merged while it is read", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  const recent = RecentCommits.of(log.reader);
  await log.given(readyServer("a"));
  await new Snapshots(log.reader.log, silentLogger).save(log.state);
  const { rows, ...range } = recent.read();
  const segments = new CommitSegments(log.reader.log.connection, silentLogger);
  await segments.save(log.state.logId, range, rows);
  const api = await startApi(await joinLog(nats));

  const find = vi.spyOn(CommitSegments.prototype, "find").mockImplementationOnce(async (segment, hashes) => {
    await segments.save(log.state.logId, range, rows);
    await segments.remove(segment);
    return segments.find(segment, hashes);
  });
  onTestFinished(() => find.mockRestore());
  expect(await explainFrom(api, "/v1/archive/excerpt?name=a")).toEqual(await explainFrom(api, "/v1/archive"));
  expect(new Set(find.mock.calls.map(([{ name }]) => name)).size).toBe(2);
});

test.each([
  ["commit", CommitSegments, Buffer.alloc(ROW_BYTES), (store, segment) => store.find(segment, [0]).catch(() => {})],
  ["match", MatchSegments, [], (store, segment) => store.read(segment, {})],
])("a segment of the %s index is called corrupt only if nobody has removed it", async (_, Store, content, read) => {
  const { connection } = (await joinLog(await startNats())).reader.log;
  const warn = vi.fn();
  const store = new Store(connection, { warn });
  for (const after of [0, 1]) await store.save("log", { after, through: after + 1 }, content);
  const [removed, corrupt] = await store.listAll();

  await store.remove(removed);
  expect(await read(store, removed)).toBeUndefined();
  expect(warn).not.toHaveBeenCalled();

  const { streams } = await connection.jetstreamManager();
  await streams.purge(`OBJ_${MATCH_BUCKET}`, { filter: `$O.${MATCH_BUCKET}.C.>` });
  expect(await read(store, corrupt)).toBeUndefined();
  expect(warn.mock.calls).toEqual([[{ segment: corrupt.name }, expect.stringContaining("corrupt")]]);
  expect(await store.listAll()).toEqual([]);
});
