import { expect, test } from "vitest";
import { EXAMPLE_FLEET, readyServers, startStack } from "../support/stack.ts";

test("a blip that a real stack rode out would have lost a match under Agones's rule", async () => {
  const stack = await startStack({ files: [EXAMPLE_FLEET] });
  const output = async (...args) => {
    const { code, stdout, stderr } = await stack.cli(...args);
    expect(code, stderr).toBe(0);
    return stdout;
  };
  const { json } = stack;
  await expect.poll(async () => (await readyServers(stack)).length).toBeGreaterThan(0);
  const { gameServerName, nodeName } = (await json("allocate")).status;
  const { addresses } = (await json("get", "nodes", nodeName)).status;
  const events = () => output("events", `gs/${gameServerName}`);
  await output("node", "address", nodeName);
  await expect.poll(events).toContain("MigrationSuspected");
  await output("node", "address", nodeName, ...addresses.map(({ type, address }) => `${type}=${address}`));
  await expect.poll(events).toContain("MigrationCleared");

  const agones = ["--set", "migration.confirmations=1", "--set", "migration.allocatedGraceSeconds=0"];
  expect(await json("replay", ...agones)).toMatchObject({
    differences: [{ gameServer: gameServerName, recorded: "Allocated", replayed: "Unhealthy" }],
    matchesLost: 1,
  });
  expect(await output("replay", ...agones)).toContain("1 server differs: 0 matches saved, 1 lost, 0 unknown.");
  const sweep = await output("replay", ...agones, "--set", "migration.allocatedGraceSeconds=0,600");
  expect(sweep).toMatch(/^1 +0 +1 +0 +1 +0 +0\n1 +600 +0 +0 +0 +0 +0$/m);
});
