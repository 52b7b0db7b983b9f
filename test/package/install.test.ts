// The ways in which users get Matchyard, each from nothing. These reach npm's registry, unless its cache has it all.
import { cpSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/folders.ts";
import { launch, processesOf, runProgram, setFlags } from "../support/stack.ts";

/** A user's shell has nothing of the npm that runs these tests. */
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(npm_(?!config_(registry|cache))|INIT_CWD|NODE_ENV)/.test(name)),
  ),
  PATH: process.env.PATH.split(":")
    .filter((folder) => !folder.includes("node_modules/"))
    .join(":"),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
};

/** Above those of `gamePorts`, so that this suite can run beside the others. */
const GAME_PORTS = { "gameservers.minPort": 32_000, "gameservers.maxPort": 32_199 };

async function shell(cwd, command, variables = {}) {
  const { code, stdout, stderr } = await runProgram("sh", ["-c", command], { cwd, env: { ...env, ...variables } });
  expect(code, `${command}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

/** The working tree as a clone would have it, uncommitted changes included. */
async function freshClone() {
  const clone = join(temporaryFolder(), "matchyard");
  const paths = (await shell(".", "git ls-files -z --cached --others --exclude-standard")).split("\0");
  for (const path of paths.filter(existsSync)) cpSync(path, join(clone, path));
  return clone;
}

/** Starts a stack, types what it prints, and presses Ctrl-C. */
async function followTheWelcome(
  cwd,
  [program, ...args],
  { data = join(cwd, ".matchyard"), variables = {}, whileUp } = {},
) {
  const flags = ["--any-ports", ...setFlags(GAME_PORTS)];
  const up = launch(program, [...args, ...flags], { cwd, data, env: { ...env, ...variables } });
  const { api, readToken } = await up.ready;
  const get = async (path) => (await fetch(api + path, { headers: { authorization: `Bearer ${readToken}` } })).text();
  expect(await get("/")).toContain("/*! preact");
  await expect.poll(() => get("/v1/console/overview")).toContain("node-1");
  const commands = up.output.stdout.split("Next, ")[1].match(/(?<=^ {2}).+/gm);
  // Offline, so that npx could not fetch a package of that name.
  const type = (command) => shell(cwd, command, { ...variables, npm_config_offline: "true" });
  for (const command of commands) {
    if (command.includes(" get gs")) await expect.poll(() => type(command)).toMatch(/Ready.*Ready/s);
    else await type(command);
  }
  await whileUp?.(api);
  await up.stop();
  expect(processesOf(data)).toEqual([]);
  expect(existsSync(join(data, "endpoints.json"))).toBe(false);
  return commands;
}

/** A strict TypeScript project with only the installed package, and no types of Node's. Returns how to run it. */
async function compileConsumer(home) {
  const project = join(home, "consumer");
  mkdirSync(join(project, "node_modules"), { recursive: true });
  const installed = join(home, "global/lib/node_modules/matchyard");
  symlinkSync(installed, join(project, "node_modules/matchyard"));
  cpSync("test/package/consumer", project, { recursive: true });
  const flags = ["--strict", "--module", "nodenext", "--target", "es2022", "consumer.mts", "misuse.mts"];
  const { stdout } = await runProgram(resolve("node_modules/.bin/tsc"), flags, { cwd: project });
  const wrongLines = [6, 7, 8, 9].map((line) => `misuse.mts(${line}`);
  expect(stdout.match(/^\S+?(?=,\d+\): error)|^error.*/gm), stdout).toEqual(wrongLines);

  await shell(project, "node deep-imports.mjs");
  // The example finds the client by the package's name, and gets as far as asking for its token.
  const example = await runProgram("node", [join(installed, "infra/example/matchmaker.mjs")], {
    env: { PATH: env.PATH },
  });
  expect(example.stderr).toContain("token must be one of the api's tokens");
  return project;
}

test("a fresh clone starts, builds only when it must, and packs into a package that runs elsewhere", async () => {
  const clone = await freshClone();
  expect(await followTheWelcome(clone, ["npm", "start", "--"])).toContain("npx matchyard allocate");

  const prepare = () => shell(clone, "node infra/setup/prepare.mjs 2>&1");
  expect(await prepare()).toBe("");
  writeFileSync(join(clone, "dist/shared/stale.js"), "");
  writeFileSync(join(clone, "shared/added.ts"), "export {};\n");
  await shell(clone, "rm -r node_modules/immer");
  expect(await prepare()).toMatch(/Installing.*Building/s);
  expect(["stale", "added"].map((name) => existsSync(join(clone, `dist/shared/${name}.js`)))).toEqual([false, true]);

  const home = temporaryFolder();
  await shell(clone, `npm pack --pack-destination "${home}" && rm -rf "${clone}"`);
  await shell(home, "npm install --global --prefix ./global ./matchyard-*.tgz");
  const data = join(home, "my data");
  const variables = { PATH: `${home}/global/bin:${env.PATH}` };
  const consumer = await compileConsumer(home);
  async function whileUp(api) {
    const script = 'import { play } from "./consumer.mjs"; console.log(await play(...process.argv.slice(1)))';
    const printed = await shell(
      consumer,
      `node --input-type=module -e '${script}' ${api} "$(cat "${data}/matchmakers/mine")"`,
    );
    expect(printed).toBe("Running Forbidden\n");
  }
  const matchmaker = setFlags({ "api.matchmakers.mine": { namespaces: ["default"], readMatches: true } });
  const up = ["matchyard", "up", "--data", data, ...matchmaker];
  const commands = await followTheWelcome(home, up, { data, variables, whileUp });
  expect(commands).toContain(`matchyard get gs --data '${data}'`);
});

test("the package installs from a git URL", async () => {
  const clone = await freshClone();
  const identity = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false";
  await shell(clone, `git init -q && git add -A && git ${identity} commit -qm test`);
  const project = join(temporaryFolder(), "project");
  mkdirSync(project);

  await shell(project, `npm init -y && npm install "git+file://${clone}" && rm -rf "${clone}"`);

  expect(await followTheWelcome(project, ["node_modules/.bin/matchyard", "up"])).toContain("npx matchyard get gs");
});
