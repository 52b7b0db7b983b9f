// `matchyard recover`, when NATS fails it part of the way through, or the log changes under it.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { say } from "../../services/tools/cli/output.ts";
import { recover } from "../../services/tools/recovery/recover.ts";
import { NatsLog, STREAM, SUBJECT } from "../../shared/log/nats-log.ts";
import { Snapshots } from "../../shared/log/snapshots.ts";
import { openLog } from "../../shared/service/connect.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, silentLogger } from "../support/services.ts";
import { readyServer, World } from "../support/world.ts";

vi.mock("../../services/tools/cli/output.ts", () => ({ say: vi.fn() }));

const CHANGES_NATS = /^(\$JS\.API\.STREAM\.(CREATE|UPDATE|DELETE|PURGE)\.|\$O\.|matchyard\.)/;

/** A log of two servers, which has lost the record of a third. */
async function damagedLog(nats) {
  let stop;
  const log = await joinLog(nats, (undo) => (stop = undo));
  for (const name of ["a", "b", "lost", "after"]) await log.given(readyServer(name));
  await stop();
  const { connection } = await openLog({ "nats.replicas": 1, ...nats.settings }, silentLogger);
  onTestFinished(() => connection.close());
  const { streams } = await connection.jetstreamManager();
  await streams.deleteMessage(STREAM, 3);
  const folder = temporaryFolder();
  const set = ["nats.url", "nats.token"].map((key) => `${key}=${nats.settings[key]}`);
  return { connection, streams, folder, run: () => recover({ data: folder, save: join(folder, "old.gz"), set }) };
}

async function expectRecovered(nats, { streams, folder }) {
  const { state } = await joinLog(nats);
  expect([...state.all("gs")].map(({ name, state }) => `${name} ${state}`).sort()).toEqual([
    "a Allocated",
    "b Allocated",
  ]);
  expect(state.level).toBe(2);
  expect((await streams.names().next()).sort()).toEqual([STREAM, "OBJ_matchyard-snapshots"]);
  const lines = readdirSync(folder).flatMap((file) =>
    String(gunzipSync(readFileSync(join(folder, file)))).match(/.+/g),
  );
  expect(lines.map((line) => atob(JSON.parse(line).base64 ?? "")).join()).toContain("gs/default/after");
}

test("it can be run again after a failure at any step, and closes the log only once NATS has done each kind", async () => {
  const steps = [];
  for (let allowed = 0; steps.length === allowed; allowed++) {
    const nats = await startNats();
    const damaged = await damagedLog(nats);
    const client = Object.getPrototypeOf(damaged.connection);
    const { request } = client;
    const changes = [];
    const failing = vi.spyOn(client, "request").mockImplementation(function (subject, ...rest) {
      if (!CHANGES_NATS.test(subject)) return request.call(this, subject, ...rest);
      // A snapshot's chunks are one step, since their number differs from run to run.
      if (subject !== changes.at(-1)) changes.push(subject);
      return changes.length > allowed ? Promise.reject(new Error("cut off")) : request.call(this, subject, ...rest);
    });
    const failure = await damaged.run().catch((error) => error);
    failing.mockRestore();
    if (failure) {
      steps.push(changes[allowed]);
      expect(failure.message).toMatch(/run (it|this) again/);
      if (failure.message.includes("unchanged")) {
        expect((await damaged.streams.info(STREAM)).config.subjects).toEqual([SUBJECT]);
      }
      await damaged.run();
    }
    await expectRecovered(nats, damaged);
  }
  const closing = steps.indexOf(`$JS.API.STREAM.UPDATE.${STREAM}`);
  expect(steps.slice(closing).map((subject) => subject.replace("$JS.API.STREAM.", ""))).toEqual([
    ...["UPDATE", "DELETE", "CREATE", "PURGE"].map((verb) => `${verb}.${STREAM}`),
    "matchyard.recovery",
    `UPDATE.${STREAM}`,
  ]);
  expect(steps.slice(0, closing).join()).toMatch(/CREATE.*PURGE.*matchyard\.trial.*DELETE.*\$O\./);
});

test.each([
  ["it looks for a newer release's records", NatsLog, "follow", 1],
  ["it lists the snapshots", Snapshots, "list", 1],
  ["it loads a snapshot", Snapshots, "load", 1],
  ["it folds the records", NatsLog, "follow", 2],
  ["it saves the records", NatsLog, "follow", 3],
])("it loses nothing, and sees no damage, if the archivist trims the log as %s", async (_when, type, method, call) => {
  const nats = await startNats();
  const log = await joinLog(nats);
  const snapshots = new Snapshots(log.reader.log, silentLogger);
  // Without a node, the log would count as empty.
  await log.given(new World().node().events, readyServer("a"));
  const entry = await snapshots.save(log.state);
  for (const name of ["b", "c", "d"]) await log.given(readyServer(name));
  async function trim() {
    await log.given(readyServer("e"));
    await snapshots.save(log.state);
    await log.reader.log.trim(log.state.position);
    await snapshots.remove({ entry });
  }
  const original = type.prototype[method];
  let calls = 0;
  const spy = vi.spyOn(type.prototype, method).mockImplementation(function (...args) {
    if (++calls !== call) return original.apply(this, args);
    const result = trim().then(() => original.apply(this, args));
    if (method !== "follow") return result;
    return (async function* () {
      yield* await result;
    })();
  });
  onTestFinished(() => spy.mockRestore());

  const folder = temporaryFolder();
  const set = ["nats.url", "nats.token"].map((key) => `${key}=${nats.settings[key]}`);
  say.mockClear();
  await recover({ data: folder, save: join(folder, "old.gz"), set, force: true });
  const { state } = await joinLog(nats);
  expect([...state.all("gs")].map(({ name }) => name).sort()).toEqual(["a", "b", "c", "d", "e"]);
  expect(say).toHaveBeenCalledWith("Found: no damage");
});
