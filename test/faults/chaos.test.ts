import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import { LOCAL_SERVICES } from "../../services/tools/launcher/services.ts";
import { BUCKET } from "../../shared/log/bucket.ts";
import { Snapshots } from "../../shared/log/snapshots.ts";
import { exampleFleet } from "../support/fleets.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startNatsCluster } from "../support/nats-cluster.ts";
import { silentLogger } from "../support/services.ts";
import { startChaosStack } from "./chaos-stack.ts";
import { startTrial } from "./chaos-trial.ts";

const PAUSE_MS = Number(process.env.PAUSE_SECONDS ?? 1) * 1000;

/** While a server is silent, NATS puts a third of these reads' feeds on it. */
async function readHistory(stack, match) {
  const archive = join(temporaryFolder(), "all.gz");
  const commands = [["explain", `gs/${match}`], ["export", archive], ["replay"], ["events"]];
  // Together, so that each meets the election if there is one.
  for (const { code, stderr } of await Promise.all(commands.map((command) => stack.cli(...command)))) {
    expect(code, stderr).toBe(0);
  }
}

async function askConsole(stack) {
  const response = await stack.api("GET", "console/frame");
  const body = await response.json();
  expect(response.status, body.message).toBe(200);
  if (!body.answer) await delay(100).then(() => askConsole(stack));
}

test("no promise is broken while each service and NATS are killed and paused under load", async () => {
  const nats = await startNatsCluster();
  const stack = await startChaosStack(nats);
  const { log, services } = stack;
  const { told, recover, settledLeader, anotherMatch, checkPromises } = await startTrial(
    stack,
    exampleFleet("arena", 1),
  );
  for (const name of LOCAL_SERVICES) {
    await services[name].stop("SIGKILL");
    await recover(`kill -9 ${name}`, () => stack.start(name));
  }

  await anotherMatch();
  for (const name of LOCAL_SERVICES) {
    services[name].child.kill("SIGSTOP");
    await delay(PAUSE_MS);
    await recover(`SIGSTOP ${name}, from SIGCONT`, () => services[name].child.kill("SIGCONT"));
  }

  await anotherMatch();
  const killed = nats.servers[await settledLeader()];
  await killed.kill();
  await Promise.all([
    recover("kill -9 the stream's leader, which stays away", () => {}),
    readHistory(stack, told.matches[0].name),
  ]);
  killed.start();
  const paused = nats.servers[await settledLeader()];
  await recover("SIGSTOP the stream's leader, which stays away", paused.pause);
  await readHistory(stack, told.matches[0].name);
  await askConsole(stack);
  await recover("SIGCONT that old leader", paused.resume);
  await settledLeader();
  await nats.kill();
  await recover("kill -9 all of NATS, from its start", nats.start);

  // Snapshots are replicated, go on after the faults, and are what a newcomer starts from.
  const { logId, position } = log.state;
  const snapshots = new Snapshots(log.reader.log, silentLogger);
  await expect.poll(async () => (await snapshots.list(logId)).at(-1).position).toBeGreaterThanOrEqual(position);
  await settledLeader(`OBJ_${BUCKET}`);
  await services.fleet.stop();
  await stack.start("fleet");
  expect(services.fleet.logs.map(({ msg }) => msg)).toContain("loaded a snapshot");

  await checkPromises();
});
