// The example manifest, with the real server from Debian's package teeworlds-server.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { readyServers, startStack } from "../support/stack.ts";
import { joinTeeworlds } from "./teeworlds-client.ts";

test("Teeworlds becomes Ready, counts its players, and finishes its match when they have left", async () => {
  const fleet = parse(readFileSync(new URL("../../infra/example/teeworlds.yaml", import.meta.url), "utf8"));
  const { metadata, spec } = fleet.spec.template;
  const [game] = spec.template.spec.containers;
  expect(existsSync(game.command[0]), "run: apt-get install teeworlds-server").toBe(true);
  expect(game.args).toContain("sv_register 0");
  game.args.push("bindaddr 127.0.0.1");
  metadata.annotations["matchyard.dev/probe-end-when-empty"] = "1s";

  const stack = await startStack({ files: [fleet] });
  await expect.poll(() => readyServers(stack)).toHaveLength(2);
  const [played, idle] = await readyServers(stack);
  const status = async (name) => (await stack.get(`gs/${name}`)).status;
  const { ports, counters } = await status(played);
  expect(counters).toEqual({ players: { count: 0, capacity: 8 } });

  const leaves = [await joinTeeworlds(ports[0].port), await joinTeeworlds(ports[0].port)];
  await expect.poll(() => status(played)).toMatchObject({ state: "Allocated", counters: { players: { count: 2 } } });
  for (const leave of leaves) leave();
  await expect.poll(async () => (await stack.get("matches")).items).toMatchObject([{ outcome: "Finished" }]);
  expect((await stack.cli("get", "matches")).stdout).toMatch(new RegExp(`${played} +Finished +Empty`));
  expect((await stack.cli("explain", `gs/${played}`)).stdout).toContain("the game has reported no players for");
  expect((await status(idle)).state).toBe("Ready");

  const archive = join(stack.data, "export.gz");
  expect(await stack.cli("export", archive, "--redact")).toMatchObject({ code: 0 });
  expect(await stack.cli("replay", archive, "--verify")).toMatchObject({ code: 0 });
});
