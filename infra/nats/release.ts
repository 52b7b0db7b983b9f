import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../shared/support/errors.ts";
import { run, type Source } from "./program.ts";

export const RELEASES_URL = "https://github.com/nats-io/nats-server/releases";
export const buildName = (version: string): string =>
  `nats-server-v${version}-${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;

const LONGEST_DOWNLOAD_MS = 300_000;
const LARGEST_DOWNLOAD_MIB = 100;

async function download(url: string, signal?: AbortSignal): Promise<Buffer> {
  const deadline = AbortSignal.timeout(LONGEST_DOWNLOAD_MS);
  try {
    const response = await fetch(url, { signal: AbortSignal.any(signal ? [signal, deadline] : [deadline]) });
    if (!response.ok) throw new Error(`status ${response.status}`);
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of response.body ?? []) {
      size += chunk.length;
      if (size > LARGEST_DOWNLOAD_MIB * 2 ** 20) throw new Error(`larger than ${LARGEST_DOWNLOAD_MIB} MiB`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    throw new Error(`cannot download ${url}: ${messageOf((error as Error).cause ?? error)}`);
  }
}

/** Nothing is unpacked or run before its checksum has matched the published one. */
export const officialRelease = (releasesUrl: string, version: string): Source => ({
  name: "the official release",
  async fetch(folder, signal) {
    const base = `${releasesUrl}/download/v${version}`;
    const build = buildName(version);
    const name = `${build}.tar.gz`;
    const published = String(await download(`${base}/SHA256SUMS`, signal))
      .split("\n")
      .map((line) => line.trim().split(/\s+\*?/))
      .find(([, file]) => file === name)?.[0];
    if (!published) throw new Error(`no checksum is published for ${name}`);
    const archive = await download(`${base}/${name}`, signal);
    if (createHash("sha256").update(archive).digest("hex") !== published) {
      throw new Error(`${name} does not match its published checksum`);
    }
    await writeFile(join(folder, name), archive);
    await run("tar", ["-xzf", name, "--no-same-owner", `${build}/nats-server`], { cwd: folder, signal });
    return join(folder, build, "nats-server");
  },
});
