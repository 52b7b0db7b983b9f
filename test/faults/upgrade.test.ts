// This tree and the previous release, built from git, on one log and under load.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LOCAL_SERVICES } from "../../services/tools/launcher/services.ts";
import { processTable } from "../../shared/local/process-table.ts";
import { Snapshots } from "../../shared/log/snapshots.ts";
import { exampleFleet } from "../support/fleets.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startNatsCluster } from "../support/nats-cluster.ts";
import { buildReleased, findReleasedNats, RELEASED_MAIN, RELEASED_ROOT } from "../support/released.ts";
import { MAIN, silentLogger } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";
import { startChaosStack } from "./chaos-stack.ts";
import { startTrial } from "./chaos-trial.ts";

const NAMES = [...LOCAL_SERVICES, "rival"];

test("services are upgraded, rolled back and upgraded again, and then the level is raised", async () => {
  // The previous release stores no snapshot on a newer NATS.
  const [program] = await Promise.all([findReleasedNats(), buildReleased()]);
  const nats = await startNatsCluster(["only"], { program });
  const mains = Object.fromEntries(NAMES.map((name) => [name, RELEASED_MAIN]));
  const stack = await startChaosStack(nats, undefined, (name) => mains[name]);
  const { log, services } = stack;
  const { told, recover, anotherMatch, checkPromises } = await startTrial(stack, exampleFleet("arena", 1));
  const snapshots = new Snapshots(log.reader.log, silentLogger);
  const newestSnapshot = async () => (await snapshots.list(log.state.logId)).at(-1);
  const pods = join(stack.directory, "pods");
  const firstPod = readdirSync(pods).find((folder) => folder.includes(told.matches[0].name));
  const { game, sidecar } = JSON.parse(readFileSync(join(pods, firstPod, "pod.json"), "utf8"));
  expect(readFileSync(`/proc/${sidecar.pid}/cmdline`, "utf8")).toContain(RELEASED_ROOT);

  const replace = (what, names, main) =>
    recover(what, () =>
      Promise.all(
        names.map(async (name) => {
          await services[name].stop();
          mains[name] = main;
          await (name === "rival" ? stack.start(name, "allocator", { "allocator.httpPort": 0 }) : stack.start(name));
        }),
      ),
    );

  // The rival allocator stays behind, and competes with the new one for each server.
  const allButRival = NAMES.filter((name) => name !== "rival");
  await replace("upgrade all but one allocator", allButRival, MAIN);
  await anotherMatch();
  expect(await stack.cli("format", "raise")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/stays at 1: 1 connected service is older than 0\.2\.0/),
  });
  const { position } = log.state;
  await expect.poll(async () => (await newestSnapshot())?.position).toBeGreaterThan(position);
  const archive = join(temporaryFolder(), "level-1.gz");
  expect(await stack.cli("export", archive)).toMatchObject({ code: 0 });
  expect(await runProgram(process.execPath, [RELEASED_MAIN, "replay", archive])).toMatchObject({ code: 0 });

  await replace("roll back", allButRival, RELEASED_MAIN);
  expect(services.fleet.logs.find(({ msg }) => msg === "loaded a snapshot").position).toBeGreaterThan(position);
  await anotherMatch();

  await replace("upgrade all", NAMES, MAIN);
  expect((await stack.cli("format")).stdout).toMatch(/at format level 1.*matchyard format raise/s);
  await recover("raise the level", async () => {
    expect(await stack.cli("format", "raise")).toMatchObject({ code: 0, stdout: expect.stringContaining("level 2") });
  });
  await anotherMatch();
  await expect.poll(async () => (await newestSnapshot()).entry.metadata.format).toBe("2");

  await checkPromises();
  expect([game, sidecar].map(({ pid }) => processTable.find(pid))).toMatchObject([game, sidecar]);
});
