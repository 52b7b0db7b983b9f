// What this release does with a log of a lower level, and with one that a later release has written to.
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { Bucket } from "../../shared/log/bucket.ts";
import { NewerFormatError } from "../../shared/log/errors.ts";
import { STREAM } from "../../shared/log/nats-log.ts";
import { snapshotLines } from "../../shared/log/snapshot-format.ts";
import { Snapshots } from "../../shared/log/snapshots.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startNats } from "../support/nats.ts";
import { environmentFor, joinLog, MAIN, serve, silentLogger } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";
import { readyServer } from "../support/world.ts";

async function logWithServers() {
  const nats = await startNats();
  const log = await joinLog(nats);
  for (const name of ["a", "b", "c"]) await log.given(readyServer(name));
  const { streams } = await log.reader.log.connection.jetstreamManager();
  const env = { ...process.env, ...environmentFor(nats.settings) };
  const folder = temporaryFolder();
  const recover = (...flags) =>
    runProgram(process.execPath, [MAIN, "--data", folder, "recover", "--save", join(folder, "old.gz"), ...flags], {
      env,
    });
  const append = (fields) => {
    const record = { format: 2, log: log.state.logId, id: "later", commits: [], ...fields };
    return log.reader.log.append("later", Buffer.from(JSON.stringify(record)));
  };
  return { nats, log, streams, recover, append };
}

test("a new log starts at the newest level", async () => {
  const { log, streams } = await logWithServers();
  expect((await streams.getMessage(STREAM, { seq: 1 })).json()).toMatchObject({ format: 2, needs: "0.2.0" });
  expect(log.state.level).toBe(2);
});

test("a record of a later level stops services, which name the release; recover leaves it alone", async () => {
  const { nats, log, streams, recover, append } = await logWithServers();
  // This service logs nothing at its start.
  const running = await serve("autoscaler", nats);
  await append({ format: 3, needs: "0.9.0" });
  const starting = await serve("autoscaler", nats, {}, "starting");
  for (const { endpoints, logs } of [running, starting]) {
    const ready = async () => (await fetch(`${endpoints.health}/ready`)).text();
    await expect.poll(ready).toMatch(/position 4 is in format 3.*upgrade it to 0\.9\.0 or later/);
    expect(JSON.stringify(logs)).not.toMatch(/damaged|matchyard recover/);
  }
  await expect(log.given(readyServer("d"))).rejects.toThrow("0.9.0");
  expect(log.reader.damage).toBeUndefined();

  // Real damage comes first, and would hide it from a reader.
  await streams.deleteMessage(STREAM, 2);
  const before = await streams.info(STREAM);
  expect(await recover("--force")).toMatchObject({ code: 1, stderr: expect.stringMatching(/0\.9\.0.*not damage/) });
  expect(await streams.info(STREAM)).toMatchObject({ config: before.config, state: { last_seq: 4, messages: 3 } });
});

test("one unknown field is not damage either, and is discarded only on request", async () => {
  const { nats, log, recover, append } = await logWithServers();
  await append({ later: true });
  await expect.poll(() => log.reader.newer?.message).toMatch(/only a newer Matchyard knows.*later/);
  expect(await recover()).toMatchObject({ code: 1, stderr: expect.stringContaining("not damage") });
  expect(await recover("--discard-newer")).toMatchObject({ code: 0 });
  expect((await joinLog(nats)).state.count("gs")).toBe(3);
});

test("a snapshot of a later level is not taken for a corrupt one, nor passed over by recover", async () => {
  const { log, streams, recover } = await logWithServers();
  const { connection } = log.reader.log;
  const bucket = new Bucket(connection);
  const label = { format: "3", needs: "0.9.0", logId: log.state.logId, recordId: "r", position: "9", timeMs: "0" };
  await bucket.announce(await bucket.upload("9", label, [Buffer.from("of a later release")]));
  const newest = new Snapshots(log.reader.log, silentLogger).newest(await log.reader.log.head());
  await expect(newest).rejects.toThrow(NewerFormatError);
  await streams.delete(STREAM);
  expect(await recover()).toMatchObject({ code: 1, stderr: expect.stringMatching(/0\.9\.0.*not damage/) });
});

test("a snapshot with an unknown server state is not corrupt either, and is discarded only on request", async () => {
  const { nats, log, recover } = await logWithServers();
  const snapshots = new Snapshots(log.reader.log, silentLogger);
  const sound = await snapshots.save(log.state);
  await snapshots.remove({ entry: sound });
  const text = Array.from(snapshotLines(log.state), (line) => `${JSON.stringify(line)}\n`).join("");
  const bucket = new Bucket(log.reader.log.connection);
  await bucket.announce(await bucket.upload("3", sound.metadata, [gzipSync(text.replace('"Ready"', '"Paused"'))]));
  await expect(snapshots.newest(await log.reader.log.head())).rejects.toThrow(NewerFormatError);
  expect(await recover("--force")).toMatchObject({ code: 1, stderr: expect.stringContaining("not damage") });
  expect(await recover("--force", "--discard-newer")).toMatchObject({ code: 0 });
  expect((await joinLog(nats)).state.count("gs")).toBe(3);
});
