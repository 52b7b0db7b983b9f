import { expect, test } from "vitest";
import { EXAMPLE_FLEET, readyServers, startStack } from "../support/stack.ts";

test("explains an allocation, a blip and a replaced node on a running stack", async () => {
  const stack = await startStack({ files: [EXAMPLE_FLEET] });
  const explain = async (...args) => (await stack.cli("explain", ...args)).stdout;
  await expect.poll(() => readyServers(stack)).not.toEqual([]);
  const { gameServerName, nodeName } = (await stack.json("allocate", "--fleet", "example")).status;
  const server = `gs/${gameServerName}`;

  await stack.cli("node", "address", nodeName);
  await expect.poll(() => explain(server)).toMatch(/A match is on it.*suspected.*still needs/s);
  await stack.cli("node", "replace", nodeName);
  await expect.poll(() => explain(server)).toMatch(/NodeMigration.*A match was on it.*It was deleted/s);

  const [fleet, node, typo] = await Promise.all([
    explain("fleet/example"),
    stack.json("explain", `node/${nodeName}`, "--since", "10m ago"),
    stack.cli("explain", "fleet/exmaple"),
  ]);
  expect(fleet).toMatch(/by NodeMigration \(1 with a match on\).*FleetApplied.*GameServerSetApplied/s);
  expect(fleet).not.toContain("PodCreated");
  expect(node.timeline.find(({ type }) => type === "MigrationConfirmed").evidence.nodeName).toBe(nodeName);
  expect(typo).toMatchObject({ code: 1, stderr: expect.stringContaining("did you mean fleet/example?") });
});
