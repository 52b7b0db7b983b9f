// The command, with its worker threads. It needs no stack.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/folders.ts";
import { autoscalerManifest } from "../support/manifests.ts";
import { buffer } from "../support/scaled-fleet.ts";
import { MAIN } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";

const INCIDENT = fileURLToPath(new URL("../../infra/example/incident.gz", import.meta.url));

function withCandidates(...policies) {
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, "a.json"), JSON.stringify(policies.map((policy) => autoscalerManifest(policy))));
  writeFileSync(join(cwd, "d.csv"), "start,duration\n1772366400,60\n1772366410,60\n1772370000,60\n");
  const run = (...args) => runProgram(process.execPath, [MAIN, "backtest", "-f", "a.json", ...args], { cwd });
  return { cwd, run };
}

test("each autoscaler is a candidate, even under the same name, and the JSON is all that is printed", async () => {
  const { run } = withCandidates(buffer(2), buffer(1));
  const { stdout, ...rest } = await run("--demand", "d.csv", "--start-seconds", "36", "--price", "2", "-o", "json");
  expect(rest).toEqual({ code: 0, stderr: "" });
  expect(JSON.parse(stdout)).toEqual({
    results: [
      expect.objectContaining({ name: "scaler", requests: 3, missed: 0, idleServerHours: 1.98, idleCost: 3.96 }),
      expect.objectContaining({ name: "scaler", requests: 3, missed: 1, idleServerHours: 0.98, idleCost: 1.96 }),
    ],
  });
});

test("an archive's fleet is played with its recorded start times", async () => {
  const { stdout } = await withCandidates(buffer(1)).run("fleet/arena", INCIDENT);
  expect(stdout).toMatch(/^NAME +MISSED.*\nscaler +2 +66\.67%.*Counted 3 requests.*as was recorded: 1\.25 s/s);
});

test("bad input is refused with its cause, and --html overwrites no other file", async () => {
  const { cwd, run } = withCandidates(buffer(1));
  const refusal = (cause) => ({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
  expect(await run("--demand", "d.csv", "--warm-up", "1d")).toEqual(refusal("the demand lasts only 1 h"));
  expect(await run("--demand", "d.csv", "--html", "d.csv")).toEqual(refusal("d.csv exists and is not a page"));
  expect(readFileSync(join(cwd, "d.csv"), "utf8")).toMatch(/^start/);
  expect(await withCandidates(buffer(-1)).run("--demand", "d.csv")).toEqual(
    refusal("bufferSize: must not be negative"),
  );
});
