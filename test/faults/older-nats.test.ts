// NATS 2.10.27, which the users of release 0.1 have.
import { readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { SHIPPED } from "../../infra/nats/program.ts";
import { Snapshots } from "../../shared/log/snapshots.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startNatsCluster } from "../support/nats-cluster.ts";
import { buildReleased, findReleasedNats, RELEASED_MAIN } from "../support/released.ts";
import { environmentFor, joinLog, MAIN, silentLogger } from "../support/services.ts";
import { EXAMPLE_FLEET, gamePorts, launch, readyServers, runProgram, setFlags, startStack } from "../support/stack.ts";

const snapshotsOf = (log) => new Snapshots(log.reader.log, silentLogger).list(log.state.logId);

test("on it, a stack allocates, trims its log, explains, and is recovered", async () => {
  const nats = await startNatsCluster(["only"], { program: await findReleasedNats() });
  const set = { ...nats.settings, "archivist.retentionSeconds": 2 };
  const stack = await startStack({ files: [EXAMPLE_FLEET], set });
  const log = await joinLog(nats);
  expect(log.reader.log.connection.info.version).toMatch(/^2\.10\./);
  await expect.poll(() => readyServers(stack)).toHaveLength(2);
  const { gameServerName } = (await stack.json("allocate")).status;
  let replicas = 2;
  const firstAfterChange = async () => {
    await stack.cli("scale", "fleet", "example", "--replicas", String(2 + (++replicas % 2)));
    return (await log.reader.log.head()).first;
  };
  await expect.poll(firstAfterChange, { interval: 500 }).toBeGreaterThan(1);
  await expect.poll(async () => (await stack.cli("explain", `gs/${gameServerName}`)).stdout).toContain("Allocated");

  const env = { ...process.env, ...environmentFor(nats.settings) };
  const recovered = await runProgram(process.execPath, [MAIN, "--data", stack.data, "recover", "--force"], { env });
  expect(recovered.stdout, recovered.stderr).toContain("Began log");
  await expect.poll(async () => (await stack.get(`gs/${gameServerName}`)).status.state).toBe("Allocated");

  // The old log's match index is of no use to the new log, and must not get in its way.
  await stack.cli("delete", "gs", gameServerName);
  const cutShort = async () => (await stack.json("get", "matches", "--outcome", "CutShort")).items;
  await expect.poll(cutShort).toMatchObject([{ server: gameServerName, reason: "Deleted" }]);
});

test("a data folder of release 0.1 opens whole on the NATS that we ship, and `up` raises its level", async () => {
  const [program] = await Promise.all([findReleasedNats(), buildReleased()]);
  const data = join(temporaryFolder(), "data");
  const env = { ...process.env, PATH: `${dirname(program)}${delimiter}${process.env.PATH}` };
  const flags = setFlags({ ...gamePorts(), "archivist.snapshotSeconds": 1 });
  const old = launch(
    process.execPath,
    [RELEASED_MAIN, "up", "--data", data, "--any-ports", "-f", EXAMPLE_FLEET, ...flags],
    {
      data,
      env,
    },
  );
  const oldCli = async (...args) =>
    (await runProgram(process.execPath, [RELEASED_MAIN, "--data", data, ...args])).stdout;
  await old.ready;
  await expect.poll(() => oldCli("allocate")).toContain("example-");
  const ended = /example-\S+/.exec((await oldCli("get", "gs")).match(/.*Allocated.*/)[0])[0];
  await oldCli("delete", "gs", ended);
  await expect.poll(() => readFileSync(join(data, "matchyard.log"), "utf8")).toContain("stored a snapshot");
  const history = await oldCli("events");
  expect(history).toContain("Allocated");
  await old.stop();

  const stack = await startStack({ data });
  const log = await joinLog(stack.nats);
  expect(log.reader.log.connection.info.version.localeCompare(SHIPPED.version, "en", { numeric: true })).not.toBe(-1);
  expect(await stack.json("format")).toEqual({ level: 2, needs: "0.2.0", newest: 2 });
  const [snapshot] = await snapshotsOf(log);
  expect(await new Snapshots(log.reader.log, silentLogger).load(snapshot)).toMatchObject({ format: 1 });
  const words = (text) => text.replace(/ +/g, " ");
  expect(words((await stack.cli("events")).stdout)).toContain(words(history));
  await expect.poll(() => readyServers(stack)).toHaveLength(2);
  // That release logged no MatchEnded.
  expect((await stack.json("get", "matches")).items).toMatchObject([{ server: ended, outcome: "CutShort" }]);
  expect(await stack.cli("allocate")).toMatchObject({ code: 0 });
  expect(await stack.json("replay", "--verify")).toMatchObject({ ok: true, verified: { "raise-format": 1 } });
});
