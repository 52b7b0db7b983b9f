import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { temporaryFolder } from "../../test/support/folders.ts";

const importing = (path) => `export { x } from "${path}";`;
const using = (expression) => `export const x = () => ${expression};`;

const IMPURE = [
  ...["node:fs", "fs/promises", "node:crypto", "node:timers/promises", "nats", "pino"].map(importing),
  ...["Date.now()", "new Date()", "Math.random()", "setTimeout(x, 1)", "process.env", "performance.now()"].map(using),
  ...["crypto.randomUUID()", "globalThis.Date", 'import("node:fs")'].map(using),
];
const PURE = [importing("zod"), importing("./near.ts"), using("new Date(0)"), using("Math.max(1, 2)")];

const REFUSED = {
  "shared/support": ["../settings/load.ts", "../agones/names.ts", "../../services/a/b.ts"].map(importing),
  "shared/settings": [importing("../domain/state.ts")],
  "shared/settings/sections": [importing("../../domain/state.ts")],
  "shared/agones": [...IMPURE, ...["../domain/state.ts", "../support/clock.ts", "../log/fold.ts"].map(importing)],
  "shared/log": ["../../services/fleet/service.ts", "../service/connect.ts", "../kube/client.ts"].map(importing),
  "shared/service": [importing("../rpc/errors.ts"), "export const [a, b] = [1, 2];"],
  "shared/kube": ["../rpc/errors.ts", "../../services/a/b.ts"].map(importing),
  "shared/domain": [...IMPURE, ...["../support/clock.ts", "../log/writer.ts", "../../services/a/b.ts"].map(importing)],
  "shared/domain/evolve": [importing("node:fs"), importing("../../support/clock.ts"), using("Date.now()")],
  "services/fleet": [
    importing("../api/service.ts"),
    importing("../../services/api/rules/a.ts"),
    importing("../tools/cli/client.ts"),
  ],
  "services/fleet/http": [importing("../../api/service.ts")],
  "services/fleet/http/routes": [importing("../../../api/service.ts")],
  "services/fleet/rules": [
    ...IMPURE,
    ...["../../../shared/support/clock.ts", "../service.ts", "../../lifecycle/rules/ports.ts"].map(importing),
  ],
  "services/fleet/rules/sets": [importing("../../service.ts"), importing("node:fs")],
};
const ALLOWED = {
  "shared/settings/sections": ["../define.ts", "../../support/errors.ts"].map(importing),
  "shared/agones": [...PURE, importing("../support/quote.ts")],
  "shared/service": [importing("../log/writer.ts")],
  "shared/kube": [importing("../service/service.ts")],
  "shared/log": [importing("../domain/state.ts"), using("Date.now()")],
  "shared/domain": [...PURE, importing("../support/random.ts")],
  "shared/domain/evolve": [importing("../state.ts")],
  "services/fleet": [importing("./rules/a.ts"), importing("../../shared/log/writer.ts"), importing("node:fs")],
  "services/fleet/http": [importing("../rules/a.ts"), importing("../../../shared/log/writer.ts")],
  "services/fleet/rules": [...PURE, importing("../../../shared/support/random.ts")],
  "services/tools/launcher": [importing("../../fleet/service.ts")],
};

test("the linter refuses what crosses a boundary, and nothing else", () => {
  const root = temporaryFolder();
  for (const path of ["biome.json", ".gitignore", "infra/lint/pure-rules.grit", "infra/lint/one-declaration.grit"]) {
    cpSync(path, join(root, path));
  }
  const write = (kind, table) =>
    Object.entries(table).flatMap(([folder, sources]) =>
      sources.map((source, index) => {
        const path = `${folder}/${kind}${index}.ts`;
        mkdirSync(dirname(join(root, path)), { recursive: true });
        writeFileSync(join(root, path), `${source}\n`);
        return { path, source };
      }),
    );
  const refused = write("refused", REFUSED);
  const allowed = write("allowed", ALLOWED);

  const args = ["lint", "--reporter=github", "--max-diagnostics=none"];
  const { stdout } = spawnSync(resolve("node_modules/.bin/biome"), args, { cwd: root, encoding: "utf8" });
  const complaints = stdout
    .split("\n")
    .filter((line) => /^::error title=(plugin|lint\/style\/noRestricted)/.test(line));
  const isRefused = ({ path }) => complaints.some((line) => line.includes(`${path},`));

  expect(refused.filter((file) => !isRefused(file))).toEqual([]);
  expect(allowed.filter(isRefused)).toEqual([]);
});
