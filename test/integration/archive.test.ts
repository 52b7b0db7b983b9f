import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/folders.ts";
import { startNats } from "../support/nats.ts";
import { joinLog, MAIN, serve } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";
import { givenEvents, readyServer } from "../support/world.ts";

test("ranges are exported and replayed, the log is left alone, and damage spares what came before", async () => {
  const nats = await startNats();
  const { reader, writer } = await joinLog(nats);
  const times = [];
  for (const name of "abcd") {
    await writer.commit(givenEvents, readyServer(name, { annotations: { note: "SECRET" } }));
    times.push(reader.state.timeMs);
    await expect.poll(() => Date.now()).toBeGreaterThan(reader.state.timeMs);
  }
  const [, second, third] = times.map((timeMs) => new Date(timeMs).toISOString());
  const api = await serve("api", nats, { "api.token": "token", "api.port": 0 });
  const cwd = temporaryFolder("archive-");
  const offline = (line) => runProgram(process.execPath, [MAIN, ...line.split(" ")], { cwd });
  const online = (line) => offline(`--server ${api.endpoints.api} --token token ${line}`);
  const names = async (run) => {
    const { stdout, stderr } = await run;
    expect(stderr).toBe("");
    return JSON.parse(stdout)
      .gameServers.map(({ metadata }) => metadata.name)
      .join("");
  };
  const text = (file) => gunzipSync(readFileSync(join(cwd, file))).toString();

  const [, , backwards, tooEarly, live] = await Promise.all([
    online(`export times.gz --since ${second} --until ${third} --redact`),
    online("export positions.gz --from 2 --to 3"),
    online("export none.gz --since 3 --until 2"),
    online("export none.gz --until 2020-01-01"),
    names(online("replay --at now -o json")),
  ]);
  expect(live).toBe("abcd");
  expect(backwards).toMatchObject({ code: 1, stderr: "matchyard: the range ends before it starts\n" });
  expect(tooEarly).toMatchObject({ code: 1, stderr: expect.stringContaining("ends before the log's first record") });
  for (const [file, redacted] of [
    ["times.gz", true],
    ["positions.gz", false],
  ]) {
    expect(JSON.parse(text(file).split("\n")[0])).toMatchObject({ base: 1, position: 3, endMs: times[2], redacted });
    expect(text(file).includes("SECRET")).toBe(!redacted);
  }
  const [whole, atBase, early, late] = await Promise.all([
    names(offline("replay times.gz -o json")),
    names(offline("replay times.gz --at 1 -o json")),
    offline("replay times.gz --at 2020-01-01"),
    offline("replay times.gz --at 4"),
  ]);
  expect([whole, atBase]).toEqual(["abc", "a"]);
  for (const { stderr } of [early, late]) expect(stderr).toMatch(/covers position 1 .* to position 3/);
  expect((await reader.log.head()).position).toBe(4);

  await reader.log.append("garbage", Buffer.from("{"));
  const [before, failed] = await Promise.all([names(online("replay --at 4 -o json")), online("export times.gz")]);
  expect(before).toBe("abcd");
  expect(failed.stderr).toContain("position 5 is not JSON");
  expect(text("times.gz")).toContain('{"end":3');
});
