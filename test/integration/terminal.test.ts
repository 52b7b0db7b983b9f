// What games and clouds write reaches an operator's terminal through every command. None of it may be obeyed there.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { parse } from "yaml";
import { events } from "../../services/tools/cli/commands/events.ts";
import { explainCommand } from "../../services/tools/cli/commands/explain.ts";
import { get } from "../../services/tools/cli/commands/get.ts";
import { replay } from "../../services/tools/cli/commands/replay.ts";
import { note } from "../../services/tools/cli/output.ts";
import { stackLogger } from "../../services/tools/launcher/up/logger.ts";
import { writeLines } from "../../services/tools/replay/archive-file.ts";
import { State } from "../../shared/domain/state.ts";
import { archiveLines } from "../../shared/log/archive.ts";
import { SUBJECT } from "../../shared/log/nats-log.ts";
import { Incident } from "../scenarios/incident.ts";
import { startApi, TOKENS } from "../support/api.ts";
import { startNats } from "../support/nats.ts";
import { environmentFor, joinLog, MAIN } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";
import { readyServer } from "../support/world.ts";

const range = (first, last) => Array.from({ length: last - first + 1 }, (_, step) => first + step);
/** C0 but for the line feed, DEL, C1, the line separators, and Unicode's controls of direction. */
const FORBIDDEN = [
  ...[...range(0, 9), ...range(11, 0x1f), ...range(0x7f, 0x9f)],
  ...[0x61c, 0x200e, 0x200f, ...range(0x2028, 0x202e), ...range(0x2066, 0x2069)],
].map((code) => String.fromCharCode(code));
/** The worst come first, as long text may be cut short. */
const HOSTILE = `evil\u009b\u202e\u200f\nforged${FORBIDDEN.join("")}`;

function expectHarmless(output, name) {
  expect(output, `${name} shows the text`).toContain("evil");
  const printed = FORBIDDEN.filter((character) => output.includes(character));
  expect(printed.map(encodeURIComponent), name).toEqual([]);
  expect(output, `${name} lets it begin a line`).not.toMatch(/^forged/m);
}

async function outputOf(command) {
  const written = [];
  const capture = (text) => written.push(text) > 0;
  const captureLine = (text) => capture(`${text}\n`);
  vi.spyOn(process.stdout, "write").mockImplementation(capture);
  for (const name of ["log", "error"]) vi.spyOn(console, name).mockImplementation(captureLine);
  try {
    await command();
  } finally {
    vi.restoreAllMocks();
  }
  return written.join("");
}

/** A move that the recorded policy rode out, and a decision by a rule that does not exist. */
async function hostileArchive(file) {
  const incident = new Incident({ servers: {} });
  incident.edit(1, { addresses: [{ type: "ExternalDNS", address: HOSTILE }] });
  incident.start("a", 1, "Allocated");
  incident.restore(1);
  incident.runUntil(30);
  const { records, state, now } = incident.world;
  const forged = records
    .flatMap(({ commits }) => commits)
    .find(({ events }) => events[0].type === "MigrationSuspected");
  forged.rule = HOSTILE;
  const archive = { base: new State("world"), position: state.position, endMs: now, redacted: false, records };
  await writeLines(file, archiveLines(archive));
}

test("no command prints a control character of a user's, and JSON and YAML keep the value", async () => {
  const nats = await startNats();
  const log = await joinLog(nats);
  const api = { server: (await startApi(log)).url, token: TOKENS["api.token"] };
  const entity = "gs/default/a";
  const spec = { lists: { players: { capacity: "2", values: [HOSTILE] } } };
  const node = { uid: "u", version: "1", ready: true, unschedulable: false, deleting: false };
  await log.given(
    { type: "NodeRegistered", entity: "node/node-1", ...node, addresses: [{ type: "Hostname", address: HOSTILE }] },
    readyServer("a", { spec, address: HOSTILE }),
    { type: "MetadataChanged", entity, labels: { text: HOSTILE }, annotations: { [HOSTILE]: HOSTILE } },
    { type: "MarkedUnhealthy", entity, reason: "Exited", message: HOSTILE },
  );
  const [archive, manifest] = ["incident.gz", "fleet.json"].map((name) => join(nats.directory, name));
  await hostileArchive(archive);
  const annotations = { [HOSTILE]: HOSTILE };
  const metadata = { name: "a", labels: annotations, annotations };
  writeFileSync(manifest, JSON.stringify({ apiVersion: "agones.dev/v1", kind: "Fleet", metadata, [HOSTILE]: 1 }));

  const set = ["migration.confirmations=1", "migration.allocatedGraceSeconds=0"];
  const formats = [undefined, "wide", "json", "yaml"];
  const commands = {
    get: [formats, (output) => get(["gs"], { ...api, output })],
    nodes: [formats, (output) => get(["nodes"], { ...api, output })],
    events: [[undefined, "json"], (output) => events([], { ...api, output })],
    explain: [
      [undefined, "json", "yaml"],
      (output) => explainCommand("gs/a", undefined, { ...api, all: true, output }),
    ],
    replay: [formats, (output) => replay(undefined, { ...api, output })],
    "what-if": [formats.slice(1), (output) => replay(archive, { set, output })],
    verify: [[undefined, "json", "yaml"], (output) => replay(archive, { verify: true, output }).catch(() => {})],
    warning: [[undefined], () => note(HOSTILE)],
    up: [[undefined], () => stackLogger(join(nats.directory, "up.log"), "warn").warn({ cause: HOSTILE }, "failed")],
  };
  const printed = {};
  for (const [name, [outputs, command]] of Object.entries(commands)) {
    for (const output of outputs) {
      printed[`${name} ${output}`] = await outputOf(() => command(output));
      expectHarmless(printed[`${name} ${output}`], `${name} ${output}`);
    }
  }
  for (const list of [JSON.parse(printed["get json"]), parse(printed["get yaml"])]) {
    expect(list.items).toMatchObject([
      { metadata: { annotations }, status: { lists: { players: { values: [HOSTILE] } } } },
    ]);
  }

  // No argument can hold a NUL, and a line break there is the user's own.
  const typed = HOSTILE.replace(/[\0\n]/g, "");
  const damaged = { format: 1, log: typed, id: "r", commits: [] };
  await log.reader.log.connection.jetstream().publish(SUBJECT, JSON.stringify(damaged));
  const env = { ...process.env, ...environmentFor(nats.settings), MATCHYARD_TOKEN: api.token };
  const lines = [
    ["apply", "-f", manifest, "--server", api.server],
    ["get", "gs", `--${typed}`],
    ["recover", "--dry-run", "--data", nats.directory],
    ["serve", "sidecar", `--${typed}`],
  ];
  const runs = lines.map((args) => runProgram(process.execPath, [MAIN, ...args], { env }));
  for (const [index, { stdout, stderr }] of (await Promise.all(runs)).entries()) {
    expectHarmless(stdout + stderr, lines[index][0]);
  }
});
