// Installs and builds whatever is missing or stale. It runs before anything is installed, so it uses Node alone.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const SOURCES = ["shared", "services", "infra"];
const BUILD_SETTINGS = ["package.json", "package-lock.json", "tsconfig.json", "buf.yaml", "buf.gen.yaml"];
const GENERATED = "shared/protos/generated";
/** The folders whose code runs in a browser. */
const PAGES = ["services/tools/console", "services/tools/backtest/page"];
const CLIENT = "services/tools/client";
/** Where 0.1.0 had the program. Scripts and container commands may still name it. */
const FORMER_MAIN = "dist/services/cli/main.js";
/** Holds the fingerprint of the sources of the last build, and then the paths of its outputs. */
const STAMP = "dist/.built-from";

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

const filesIn = (folder) =>
  readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? filesIn(join(folder, entry.name)) : [join(folder, entry.name)],
  );

function fail(message) {
  console.error(`matchyard: ${message}`);
  process.exit(1);
}

/** Output goes to standard error, as `npm pack --json` and the like own standard output. */
function run(program, ...args) {
  const env = { ...process.env, PATH: `${resolve("node_modules/.bin")}${delimiter}${process.env.PATH}` };
  const { status, error } = spawnSync(program, args, { env, stdio: ["ignore", 2, 2] });
  if (status === 0) return;
  const cause = error ? `: ${error.message}` : "";
  fail(`"${[program, ...args].join(" ")}" failed${cause}`);
}

function checkNode({ engines }) {
  const oldest = engines.node.replace(">=", "");
  if (process.versions.node.localeCompare(oldest, "en", { numeric: true }) < 0) {
    fail(`this is Node ${process.versions.node}; use ${oldest} or later`);
  }
}

function isInstalled() {
  // npm writes this file last, so an interrupted install has none.
  if (!existsSync("node_modules/.package-lock.json")) return false;
  return Object.entries(readJson("package-lock.json").packages).every(([folder, { version, optional }]) => {
    // The entry without a folder is the project itself.
    if (folder === "") return true;
    const manifest = join(folder, "package.json");
    if (!existsSync(manifest)) return optional;
    return readJson(manifest).version === version;
  });
}

function install() {
  console.error("Installing dependencies");
  // Scripts would bring npm back to this file. The rest undoes what an outer npm or NODE_ENV may pass down.
  const flags = ["--ignore-scripts", "--include=dev", "--include=optional", "--global=false", "--dry-run=false"];
  run("npm", "ci", ...flags, `--prefix=${process.cwd()}`, "--prefer-offline", "--no-audit", "--no-fund");
}

const isBuildInput = (path) =>
  /\.(tsx?|css|mjs|json|proto)$/.test(path) && !path.endsWith(".test.ts") && !path.startsWith(GENERATED);

function fingerprintSources() {
  const sources = SOURCES.flatMap(filesIn).filter(isBuildInput);
  const hash = createHash("sha256");
  for (const path of [...BUILD_SETTINGS, ...sources].filter(existsSync).sort()) {
    hash.update(`\0${path}\0`).update(readFileSync(path));
  }
  return hash.digest("hex");
}

function isBuilt(fingerprint) {
  if (!existsSync(STAMP)) return false;
  const [builtFrom, ...outputs] = readFileSync(STAMP, "utf8").split("\n");
  return builtFrom === fingerprint && outputs.every(existsSync);
}

/** A comment with the licence of the package in `folder`. */
function licenceNotice(folder) {
  const { name, version } = readJson(join(folder, "package.json"));
  // The page is checked against a digest, and browsers drop carriage returns before they take it.
  const licence = readFileSync(join(folder, "LICENSE"), "utf8").replaceAll("\r", "").trim();
  return `/*! ${name} ${version}\n\n${licence}\n*/\n`;
}

/** Bundles a page's script and style, with the licences of the libraries in them. Resolves with their paths. */
async function bundlePage(folder) {
  const { buildSync } = await import("esbuild");
  const { outputFiles, metafile } = buildSync({
    entryPoints: { bundle: `${folder}/main.tsx` },
    absWorkingDir: process.cwd(),
    outdir: join("dist", folder),
    bundle: true,
    minify: true,
    target: "es2023",
    legalComments: "none",
    metafile: true,
    write: false,
  });
  const packageFolders = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  const notices = [...new Set(packageFolders)].sort().map(licenceNotice);
  mkdirSync(join("dist", folder), { recursive: true });
  for (const { path, text } of outputFiles) writeFileSync(path, path.endsWith(".js") ? notices.join("") + text : text);
  return outputFiles.map(({ path }) => relative(".", path));
}

/** Builds over the old files and prunes afterwards, since a running stack starts its sidecars from them. */
async function build(fingerprint, { bin }) {
  console.error("Building");
  rmSync(STAMP, { force: true });
  rmSync(GENERATED, { recursive: true, force: true });
  if (existsSync("buf.gen.yaml")) run("buf", "generate");
  // Each further checker would work out the same schemas' types again, which nearly doubles the CPU time.
  for (const folder of [".", ...PAGES, CLIENT]) run("tsc", "--checkers", "1", "-p", folder);
  const bundled = (await Promise.all(PAGES.map(bundlePage))).flat();
  for (const path of filesIn("dist")) {
    const source = relative("dist", path).replace(/\.(js|d\.ts)$/, ".ts");
    if (!bundled.includes(path) && !existsSync(source)) rmSync(path);
  }
  mkdirSync(dirname(FORMER_MAIN), { recursive: true });
  writeFileSync(FORMER_MAIN, '#!/usr/bin/env node\nimport "../tools/cli/main.js";\n');
  for (const program of [bin.matchyard, FORMER_MAIN]) chmodSync(program, 0o755);
  writeFileSync(STAMP, [fingerprint, ...["dist", GENERATED].filter(existsSync).flatMap(filesIn)].join("\n"));
}

process.chdir(fileURLToPath(new URL("../..", import.meta.url)));
const manifest = readJson("package.json");
checkNode(manifest);
const fingerprint = fingerprintSources();
const mustBuild = process.argv.includes("--force") || !isBuilt(fingerprint);
// As npm's `prepare` hook, this runs after an install that the user chose, perhaps without the build tools. That
// install is left as it is, unless a build is needed.
const followsInstall = process.env.npm_lifecycle_event === "prepare";
const mayInstall = mustBuild || !followsInstall;
if (mayInstall && !isInstalled()) install();
if (mustBuild) await build(fingerprint, manifest);
