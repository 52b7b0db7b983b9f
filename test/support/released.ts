// The previous release, as its users have it: its own build, made from git, and the NATS that it ran on.
import { execFile, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { debianPackage, officialRelease, RELEASES_URL } from "../../infra/nats/download.ts";
import { fetchTo } from "../../infra/nats/find.ts";

export const RELEASED_COMMIT = "2167abe";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const CACHE = resolve(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "matchyard");
const RELEASED_NATS = { version: "2.10.27", debianSuite: "trixie" };

/** Its source, packages and `dist`, once `buildReleased` has run. */
export const RELEASED_ROOT = join(CACHE, "released", RELEASED_COMMIT);
export const RELEASED_MAIN = join(RELEASED_ROOT, "dist/services/cli/main.js");

/** False in a source archive or a shallow clone. */
export const hasHistory =
  spawnSync("git", ["cat-file", "-e", `${RELEASED_COMMIT}^{commit}`], { cwd: ROOT }).status === 0;

const run = promisify(execFile);

/** Does nothing if the build is there already. */
export async function buildReleased() {
  if (existsSync(RELEASED_MAIN)) return;
  if (!hasHistory) throw new Error(`this needs git's history, to build the release ${RELEASED_COMMIT}`);
  mkdirSync(dirname(RELEASED_ROOT), { recursive: true });
  const draft = mkdtempSync(`${RELEASED_ROOT}-draft-`);
  try {
    await run("git", ["archive", "--output", join(draft, "source.tar"), RELEASED_COMMIT], { cwd: ROOT });
    await run("tar", ["-xf", "source.tar"], { cwd: draft });
    await run(process.execPath, ["infra/setup/prepare.mjs"], { cwd: draft });
    // Another run may have been quicker.
    if (!existsSync(RELEASED_MAIN)) renameSync(draft, RELEASED_ROOT);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

/** The path of the nats-server that the previous release ran on. It is fetched if need be, and never taken from PATH. */
export async function findReleasedNats() {
  const { version, debianSuite } = RELEASED_NATS;
  const path = join(CACHE, version, "nats-server");
  if (existsSync(path)) return path;
  try {
    await fetchTo(path, debianPackage(debianSuite));
  } catch (debianError) {
    console.error(`Fetching nats-server ${version} from GitHub, as Debian's mirror failed: ${debianError.message}`);
    await fetchTo(path, officialRelease(RELEASES_URL, version));
  }
  return path;
}
