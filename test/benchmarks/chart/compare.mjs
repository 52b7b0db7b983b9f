// `npm run bench -- chart [--against COMMIT] [SHAPE…]`: the installed chart of this checkout, against that of a commit.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs, promisify } from "node:util";
import { report } from "./report.mjs";

const RELEASED_COMMIT = "2167abe";
const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const CHART = "infra/helm/matchyard";
const ONE_OF_EACH = ["defaults.replicas=1", "nats.replicas=1"];
/** `against` is the shape in which the commit is measured, if that is another. */
const SHAPES = {
  defaults: { title: "The chart's defaults", values: [] },
  single: { title: "One replica, one NATS", values: ONE_OF_EACH },
  compact: { title: "The same, compact", values: [...ONE_OF_EACH, "layout=compact"], against: "single" },
};

const stopping = new AbortController();
const run = (program, args, env = {}, signal = stopping.signal) =>
  promisify(execFile)(program, args, { cwd: ROOT, env: { ...process.env, ...env }, signal });

/** Resolves with the folder of the Node release that the Dockerfile names. Releases differ much in speed and memory. */
async function installImageNode(scratch) {
  const [, major] = /^ARG BASE_IMAGE=node:(\d+)/m.exec(readFileSync(join(ROOT, "infra/Dockerfile"), "utf8"));
  const prefix = join(scratch, "node");
  await run("micromamba", ["create", "-qy", "-p", prefix, "-c", "conda-forge", `nodejs=${major}`]);
  const { stdout: version } = await run(join(prefix, "bin/node"), ["--version"]);
  console.log(`Both images run Node ${version.trim()}`);
  return join(prefix, "bin");
}

/** Leaves both images and that of NATS in `scratch`, and resolves with the folder of the commit's source. */
async function buildImages(commit, scratch) {
  const source = join(scratch, "source");
  mkdirSync(source);
  await run("git", ["archive", "--output", `${source}.tar`, "--end-of-options", commit]);
  await run("tar", ["-xf", `${source}.tar`, "-C", source]);
  await run("npm", ["ci", "--prefix", source, "--include=dev", "--ignore-scripts", "--prefer-offline"]);
  await run("bash", ["infra/rig/image.sh", scratch], {
    OTHER_SOURCE: source,
    NODE_FOLDER: await installImageNode(scratch),
  });
  return source;
}

/** Each install gets a new cluster, so that none inherits the objects or the warm caches of another. */
async function measureOnNewCluster(scratch, { source, archive, tag }, values) {
  const env = { CLUSTER_DIR: join(scratch, "k") };
  const rig = (...args) => run("bash", ["infra/rig/cluster.sh", ...args], env);
  try {
    await rig("up");
    for (const name of [archive, "nats.tar"]) await rig("import", join(scratch, name));
    const program = [process.execPath, "test/benchmarks/chart/measure.mjs"];
    const { stdout } = await rig("exec", ...program, join(source, CHART), `image.tag=${tag}`, ...values);
    return JSON.parse(stdout);
  } finally {
    await run("bash", ["infra/rig/cluster.sh", "down"], env, new AbortController().signal);
  }
}

export async function compareCharts(args) {
  const options = { against: { type: "string", default: RELEASED_COMMIT } };
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
  const names = positionals.length > 0 ? positionals : Object.keys(SHAPES);
  const unknown = names.find((name) => !Object.hasOwn(SHAPES, name));
  if (unknown) throw new Error(`there is no shape ${unknown}; choose from ${Object.keys(SHAPES).join(", ")}`);
  // The cluster is no child of this process, and would outlive it.
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stopping.abort());
  const scratch = mkdtempSync(join(tmpdir(), "bench-"));
  try {
    const commit = values.against;
    const theirs = { source: await buildImages(commit, scratch), archive: "other.tar", tag: "other" };
    const ours = { source: ROOT, archive: "matchyard.tar", tag: "test" };
    const baselines = {};
    for (const name of names) {
      const { title, values: helmValues, against = name } = SHAPES[name];
      baselines[against] ??= await measureOnNewCluster(scratch, theirs, SHAPES[against].values);
      const after = await measureOnNewCluster(scratch, ours, helmValues);
      console.log(report({ title, commit, before: baselines[against], after }));
    }
  } catch (error) {
    if (!stopping.signal.aborted) throw error;
    console.error("The benchmark was interrupted.");
    process.exitCode = 1;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
