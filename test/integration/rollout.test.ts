import { expect, test } from "vitest";
import { fleetConditions } from "../../shared/domain/fleet-conditions.ts";
import { isLeaving } from "../../shared/domain/game-server.ts";
import { exampleFleet, startFleets } from "../support/fleets.ts";
import { say } from "../support/game.ts";

test("a match and the Ready pool outlive a rolling update, a bad build and its correction", async () => {
  const { stack, log, run, apply, status, logged } = await startFleets();
  const build = (value) => exampleFleet("arena", 2, { env: [{ name: "BUILD", value }] });
  const reason = () => fleetConditions(log.state, log.state.fleet("fleet/default/arena"))[0].reason;
  const builds = () =>
    [...log.state.all("gs")]
      .filter((server) => !isLeaving(server))
      .map(({ state, spec }) => `${state} ${spec.template.spec.containers[0].env?.[0].value}`)
      .sort();
  await apply(build("1"));
  await expect.poll(reason).toBe("Complete");
  const { address, ports, gameServerName } = (await stack.json("allocate", "--fleet", "arena")).status;
  let fewestReady = Infinity;
  log.reader.onRecord.add(() => {
    fewestReady = Math.min(fewestReady, status("arena").readyReplicas);
  });

  await apply(build("2"));
  await expect.poll(builds).toEqual(["Allocated 1", "Ready 2"]);
  await expect.poll(reason).toBe("Complete");

  await apply(exampleFleet("arena", 2, { command: [process.execPath, "-e", "process.exit(3)"] }));
  await expect.poll(reason, { timeout: 120_000 }).toBe("CreationBackOff");
  expect(builds()).toEqual(expect.arrayContaining(["Allocated 1", "Ready 2"]));
  expect(await run("explain", "fleet/arena")).toMatch(/It is stuck \(CreationBackOff\).*makes no server until/s);

  await apply(build("3"));
  await expect.poll(builds).toEqual(["Allocated 1", "Ready 3"]);
  await expect.poll(reason).toBe("Complete");
  expect(fewestReady).toBe(1);
  expect(await say(address, ports[0].port, "GAMESERVER")).toContain(gameServerName);
  expect(logged("ShutdownRequested").map(({ entity }) => entity)).not.toContain(`gs/default/${gameServerName}`);
  await run("replay", "--verify");
});
