// Files stored by a released Matchyard. They must open, whole, in every later one: never make them anew.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { openRecording } from "../../services/cli/recordings.ts";
import { archiveLines } from "../../shared/log/archive.ts";
import { writeLines } from "../../shared/log/archive-file.ts";
import { temporaryFolder } from "../support/folders.ts";
import { MAIN } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";

const INCIDENT = fileURLToPath(new URL("../../infra/example/incident.gz", import.meta.url));
const cli = (...args) => runProgram(process.execPath, [MAIN, ...args]);

test("the incident archive gives the state that the stack had", async () => {
  const { gameServers } = JSON.parse((await cli("replay", INCIDENT, "-o", "json")).stdout);
  expect(
    gameServers.map(({ metadata, status }) => [metadata.name, status.state, status.address, status.ports[0].port]),
  ).toEqual([
    ["arena-29lkn-56sjg", "Allocated", "127.0.0.1", 7164],
    ["arena-29lkn-kn2jc", "Ready", "127.0.0.2", 7957],
    ["arena-29lkn-pchlw", "Allocated", "127.0.0.1", 7903],
    ["arena-29lkn-r6qgw", "Ready", "127.0.0.2", 7207],
  ]);
  expect(JSON.parse((await cli("replay", INCIDENT, "--verify", "-o", "json")).stdout)).toMatchObject({
    ok: true,
    verified: { migration: 8 },
  });
});

test("with a verdict altered, it fails to verify", async () => {
  const recording = await openRecording(INCIDENT, {});
  const records = [];
  for await (const record of recording.records) records.push(record);
  records.find(({ position }) => position === 30).commits[0].events[0].evidence.count = 1;
  const altered = join(temporaryFolder(), "altered.gz");
  await writeLines(altered, archiveLines({ ...recording, records }));
  const { code, stdout, stderr } = await cli("replay", altered, "--verify");
  expect([code, stderr]).toEqual([1, "matchyard: the log does not follow from the rules, first at position 30\n"]);
  expect(stdout).toContain("events.0.evidence.count is 1 in the log, and 3 when recomputed");
});
