// What a process loads is most of what it costs to start, and one stray import is enough to load a whole library.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/folders.ts";
import { MAIN } from "../support/services.ts";
import { runProgram } from "../support/stack.ts";

/** Runs a command. V8's coverage report names every script that it loaded. */
async function librariesLoadedBy(...args) {
  const folder = temporaryFolder();
  const env = { PATH: process.env.PATH, NODE_V8_COVERAGE: folder };
  const { stderr } = await runProgram(process.execPath, [MAIN, ...args], { env, cwd: folder });
  const { result } = JSON.parse(readFileSync(join(folder, readdirSync(folder)[0]), "utf8"));
  const names = result.flatMap(({ url }) => /.*node_modules\/([^/]+)/.exec(url)?.[1] ?? []);
  return { stderr, libraries: [...new Set(names)].sort() };
}

test("`get` loads no schemas", async () => {
  expect(await librariesLoadedBy("get", "gs")).toEqual({
    stderr: expect.stringContaining("no stack is running"),
    libraries: ["commander", "lossless-json"],
  });
});

test("`serve` reads plain settings without YAML, and leaves the metrics library until it is needed", async () => {
  const { stderr, libraries } = await librariesLoadedBy("serve", "ping", "--set", "ping.udpPort=70000");
  expect(stderr).toContain("ping.udpPort: Too big");
  expect(libraries).toContain("zod");
  expect(libraries).not.toContain("yaml");
  expect(libraries).not.toContain("prom-client");
});

test("only types are imported from node:http, for the reason that shared/support/http.ts gives", () => {
  const sources = ["shared", "services"]
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((path) => join(folder, path)))
    .filter((path) => /(?<!\.test)\.ts$/.test(path));
  expect(sources.filter((path) => /^import (?!type )[^;]*"node:http";/m.test(readFileSync(path, "utf8")))).toEqual([]);
});
