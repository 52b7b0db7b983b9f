import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DEFAULT_SETTINGS } from "../../shared/settings/settings.ts";
import { temporaryFolder } from "../../test/support/folders.ts";
import { chooseDriver } from "./choose-driver.ts";

function choose(container, settings = {}) {
  const containers = [{ name: "game", image: "studio/arena:2", ...container }];
  const server = { name: "one", spec: { container: "game", template: { spec: { containers } } } };
  return chooseDriver(server, { ...DEFAULT_SETTINGS, ...settings });
}
const PROCESS = { name: "process" };
const DOCKER = { name: "docker" };

test("what this machine can run is a process, and the rest runs from its image", () => {
  const workingDir = temporaryFolder();
  mkdirSync(join(workingDir, "bin"));
  for (const name of ["bin/arena", "bin/java", "game.js"]) writeFileSync(join(workingDir, name), "");
  const env = [{ name: "HERE", value: workingDir }];
  const run = (...command) => choose({ command, workingDir, env });

  for (const command of [
    ["./bin/arena", "/absent/match.log"],
    ["$(HERE)/bin/arena"],
    [process.execPath, "./game"],
    [process.execPath, "--import", "tsx/esm", "game.js"],
    ["sh", "-c", "exec bin/arena > /absent/log"],
    ["sh", "-c", "$HOME/absent"],
    ["sh", "-c", "MAP=maps/dust bin/arena"],
  ]) {
    expect(run(...command), command.join(" ")).toEqual(PROCESS);
  }
  for (const [missing, ...command] of [
    ["/absent/arena", "/absent/arena"],
    ["no-such-game", "no-such-game"],
    ["server.js", process.execPath, "server.js"],
    ["/absent/start.sh", "/bin/sh", "-ec", "exec /absent/start.sh --port $PORT"],
    ["/absent", "sh", "-c", "cd /absent; ./start"],
    ["arena.jar", "bin/java", "-Xmx1G", "-jar", "arena.jar"],
  ]) {
    expect(run(...command)).toEqual({ ...DOCKER, missing });
  }
  expect(choose({ command: ["arena"], env: [{ name: "PATH", value: join(workingDir, "bin") }] })).toEqual(PROCESS);
  expect(choose({ command: ["sh"], workingDir: "/absent" })).toEqual({ ...DOCKER, missing: "/absent" });
  expect(choose({ args: ["--port", "1"] })).toEqual(DOCKER);
  expect(choose({}, { "local.images": { "studio/arena": "./absent" } })).toEqual(PROCESS);
});

test("the setting forces a driver, but the example game is never pulled", () => {
  const forced = { "local.driver": "docker", "local.images": { "studio/arena": "sh" } };
  expect(choose({ command: ["sh"] }, forced)).toEqual(DOCKER);
  expect(choose({ image: "matchyard/example-game:1" }, forced)).toEqual(PROCESS);
  expect(choose({ command: ["/absent"] }, { "local.driver": "process" })).toEqual(PROCESS);
});
