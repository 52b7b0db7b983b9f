import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { messageOf, UserError } from "../../shared/support/errors.ts";
import { type DownloadSource, debianPackage, officialRelease, RELEASES_URL } from "./download.ts";
import { checkVersion, OLDEST_VERSION, SHIPPED } from "./program.ts";

const SOURCES = [debianPackage(SHIPPED.debianSuite), officialRelease(RELEASES_URL, SHIPPED.version)];

export interface FindOptions {
  environment?: NodeJS.ProcessEnv;
  sources?: readonly DownloadSource[];
  signal?: AbortSignal;
  /** Called before a download, which may take a while. */
  onFetch?(source: string): void;
}

/** Each process fetches into a folder of its own and renames the result, so nobody sees half a program. */
export async function fetchTo(path: string, source: DownloadSource, signal?: AbortSignal): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const folder = await mkdtemp(`${path}-fetch-`);
  try {
    const program = await source.fetch(folder, signal);
    await checkVersion(program, signal);
    await rename(program, path);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** The path of a nats-server that is new enough: from PATH, from the cache, or fetched into the cache. */
export async function findNatsServer(options: FindOptions = {}): Promise<string> {
  const { environment = process.env, sources = SOURCES, signal, onFetch } = options;
  const failures: string[] = [];
  async function succeeds(place: string, attempt: Promise<void>): Promise<boolean> {
    try {
      await attempt;
      return true;
    } catch (error) {
      signal?.throwIfAborted();
      failures.push(`  ${place}: ${messageOf(error)}`);
      return false;
    }
  }

  const folders = (environment.PATH ?? "").split(delimiter).filter(isAbsolute);
  const onPath = folders.map((folder) => join(folder, "nats-server")).filter(existsSync);
  if (onPath.length === 0) failures.push("  PATH: there is no nats-server");
  for (const path of new Set(onPath)) {
    if (await succeeds("PATH", checkVersion(path, signal))) return path;
  }

  const cache = resolve(environment.XDG_CACHE_HOME || join(homedir(), ".cache"), "matchyard");
  const cached = join(cache, SHIPPED.version, "nats-server");
  if (await succeeds("the cache", checkVersion(cached, signal))) return cached;
  for (const source of sources) {
    onFetch?.(source.name);
    if (await succeeds(source.name, fetchTo(cached, source, signal))) return cached;
  }

  // Matchyard 0.1 kept its nats-server here. With it, an upgrade needs no network.
  const former = join(cache, "nats-server");
  if (existsSync(former) && (await succeeds("the cache", checkVersion(former, signal)))) return former;
  throw new UserError(
    [
      `found no nats-server ${OLDEST_VERSION} or later. Tried:`,
      ...failures,
      `Install it on PATH, with "brew install nats-server" or from ${RELEASES_URL},`,
      "or name one that is running, with --set nats.url=nats://HOST:PORT.",
    ].join("\n"),
  );
}
