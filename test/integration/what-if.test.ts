import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { writeLines } from "../../services/tools/replay/archive-file.ts";
import { archiveLines } from "../../shared/log/archive.ts";
import { temporaryFolder } from "../support/folders.ts";
import { playMatches, recordingOf, withCanary } from "../support/rollout-stories.ts";
import { MAIN } from "../support/services.ts";
import { ADDRESS, MIGRATED, Shadowed } from "../support/shadow.ts";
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

/** Writes the world's log to an archive, and gives a function that runs a command on that. */
async function archived(world) {
  const file = join(await temporaryFolder(), "log.gz");
  await writeLines(file, archiveLines({ ...recordingOf(world), redacted: false }));
  return async (command, ...args) =>
    (await promisify(execFile)(process.execPath, [MAIN, command, file, ...args])).stdout;
}

test("an archive's canary is judged again, beside its recorded verdict", async () => {
  const run = await archived(playMatches(withCanary(), 8, "2").world);
  const sweep = ["--set", "canary.rollbackOdds=2", "--set", "canary.minLostMatches=1,5"];
  expect((await run("replay", ...sweep)).split("\n").slice(1, 6)).toEqual([
    expect.stringMatching(/^default +f +2 +as recorded +rolled back at \S+ +3 of 3$/),
    expect.stringMatching(/canary.rollbackOdds=2 canary.minLostMatches=1 +rolled back at \S+ +1 of 1$/),
    expect.stringMatching(/canary.minLostMatches=5 +no verdict by \S+ \(RecordedVerdict\) +3 of 3$/),
    "",
    expect.stringContaining("the recording cannot say"),
  ]);
  expect(JSON.parse(await run("replay", ...sweep, "-o", "json"))).toMatchObject({
    canaries: [
      { fleet: "f", recorded: { verdict: "RolledBack" }, replayed: [{ canary: { lost: 1 } }, { verdict: "None" }] },
    ],
  });
});

test("a report does not call a reservation a match", async () => {
  const world = new Shadowed().addresses([ADDRESS]).starts("match").starts("held", "Reserved");
  const run = await archived(world.at(10).addresses([]).at(15).ends("match", MIGRATED).ends("held", MIGRATED));
  expect(await run("report")).toContain("Agones ended 1 match and 1 Reserved server for");
});
