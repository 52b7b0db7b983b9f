import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { messageOf, UserError } from "../../shared/support/errors.ts";
import { debianPackage } from "./debian.ts";
import { checkProgram, OLDEST_VERSION, SHIPPED, type Source } from "./program.ts";
import { officialRelease, RELEASES_URL } from "./release.ts";

export interface FindOptions {
  environment?: NodeJS.ProcessEnv;
  /** What to fetch, if PATH has none. */
  wanted?: typeof SHIPPED;
  sources?: readonly Source[];
  signal?: AbortSignal;
  /** Told before a download, which may take a while. */
  onFetch?(source: string): void;
}

/** Each process fetches into a folder of its own and renames the result, so nobody sees half a program. */
async function fetchInto(cached: string, source: Source, signal?: AbortSignal): Promise<void> {
  await mkdir(dirname(cached), { recursive: true });
  const folder = await mkdtemp(`${cached}-fetch-`);
  try {
    const program = await source.fetch(folder, signal);
    await checkProgram(program, signal);
    await rename(program, cached);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** The path of a nats-server that is new enough: from PATH, from the cache, or fetched into the cache. */
export async function findNatsServer(options: FindOptions = {}): Promise<string> {
  const { environment = process.env, wanted = SHIPPED, signal } = options;
  const { sources = [debianPackage(wanted.debianSuite), officialRelease(RELEASES_URL, wanted.version)] } = options;
  const tried: string[] = [];
  const succeeds = async (place: string, attempt: Promise<void>) => {
    try {
      await attempt;
      return true;
    } catch (error) {
      signal?.throwIfAborted();
      tried.push(`  ${place}: ${messageOf(error)}`);
      return false;
    }
  };

  const onPath = (environment.PATH ?? "")
    .split(delimiter)
    .filter(isAbsolute)
    .map((folder) => join(folder, "nats-server"))
    .filter(existsSync);
  if (onPath.length === 0) tried.push("  PATH: there is no nats-server");
  for (const path of new Set(onPath)) if (await succeeds("PATH", checkProgram(path, signal))) return path;

  const cache = resolve(environment.XDG_CACHE_HOME || join(homedir(), ".cache"), "matchyard");
  const cached = join(cache, wanted.version, "nats-server");
  if (await succeeds("the cache", checkProgram(cached, signal))) return cached;

  for (const source of sources) {
    options.onFetch?.(source.name);
    if (await succeeds(source.name, fetchInto(cached, source, signal))) return cached;
  }
  // Where Matchyard 0.1 kept its own. With it, an upgrade needs no network.
  const earlier = join(cache, "nats-server");
  if (existsSync(earlier) && (await succeeds("the cache", checkProgram(earlier, signal)))) return earlier;
  throw new UserError(
    [
      `found no nats-server ${OLDEST_VERSION} or later. Tried:`,
      ...tried,
      `Install it on PATH, with "brew install nats-server" or from ${RELEASES_URL},`,
      "or name one that is running, with --set nats.url=nats://HOST:PORT.",
    ].join("\n"),
  );
}
