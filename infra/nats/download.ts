// The two places that nats-server is downloaded from. Debian's mirror serves machines that cannot reach GitHub.
import { createHash } from "node:crypto";
import { mkdir, readdir, writeFile } from "node:fs/promises";
import { userInfo } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../shared/support/errors.ts";
import { run } from "./program.ts";

export const RELEASES_URL = "https://github.com/nats-io/nats-server/releases";
const DOWNLOAD_TIMEOUT_MS = 300_000;
const DEBIAN_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";

export interface DownloadSource {
  name: string;
  /** Puts the program somewhere in an empty folder, and resolves with its path. */
  fetch(folder: string, signal?: AbortSignal): Promise<string>;
}

export const buildName = (version: string): string =>
  `nats-server-v${version}-${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;

async function download(url: string, signal?: AbortSignal): Promise<Buffer> {
  const timeout = AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS);
  try {
    const response = await fetch(url, { signal: signal ? AbortSignal.any([signal, timeout]) : timeout });
    if (!response.ok) throw new Error(`status ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    throw new Error(`cannot download ${url}: ${messageOf((error as Error).cause ?? error)}`);
  }
}

/** Nothing is unpacked or run before its checksum has matched the published one. */
export const officialRelease = (releasesUrl: string, version: string): DownloadSource => ({
  name: "the official release",
  async fetch(folder, signal) {
    const build = buildName(version);
    const name = `${build}.tar.gz`;
    const checksums = String(await download(`${releasesUrl}/download/v${version}/SHA256SUMS`, signal));
    const published = checksums.split("\n").find((line) => line.trim().endsWith(name));
    if (!published) throw new Error(`no checksum is published for ${name}`);
    const archive = await download(`${releasesUrl}/download/v${version}/${name}`, signal);
    const checksum = createHash("sha256").update(archive).digest("hex");
    if (!published.startsWith(checksum)) throw new Error(`${name} does not match its published checksum`);
    await writeFile(join(folder, name), archive);
    await run("tar", ["-xzf", name, "--no-same-owner", `${build}/nats-server`], { cwd: folder, signal });
    return join(folder, build, "nats-server");
  },
});

/** Picks Debian's main archive from lines of `URI RELEASE COMPONENT`, among security and vendors' archives. */
export const mainDebianMirror = (targets: string): string | undefined =>
  /^(\S*debian(?:\.list)?\/) \w+ main$/m.exec(targets)?.[1];

/** Apt checks the signatures. It works on state of its own, so it needs no root and leaves the machine as it is. */
export const debianPackage = (suite: string): DownloadSource => ({
  name: "Debian's package",
  async fetch(folder, signal) {
    const options = { cwd: folder, signal };
    const format = "$(REPO_URI) $(RELEASE) $(COMPONENT)";
    const targets = await run("apt-get", ["indextargets", "--no-release-info", "--format", format], options);
    const mirror = mainDebianMirror(targets);
    if (!mirror) throw new Error("apt knows no Debian mirror");

    for (const name of ["lists/partial", "cache", "none"]) await mkdir(join(folder, name), { recursive: true });
    await writeFile(join(folder, "debian.list"), `deb [signed-by=${DEBIAN_KEYRING}] ${mirror} ${suite} main\n`);
    // The machine's hooks are switched off, because they tend the machine's own apt state.
    const hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"];
    await writeFile(join(folder, "apt.conf"), hooks.map((hook) => `#clear APT::Update::${hook};\n`).join(""));
    const settings = [
      `Dir::Etc::SourceList=${folder}/debian.list`,
      `Dir::Etc::SourceParts=${folder}/none`,
      `Dir::State::Lists=${folder}/lists`,
      `Dir::Cache=${folder}/cache`,
      "Acquire::Languages=none",
      "APT::Update::Error-Mode=any",
    ];
    // Root's apt would hand the download to a user who cannot write to this folder.
    if (process.getuid?.() === 0) settings.push(`APT::Sandbox::User=${userInfo().username}`);
    const flags = ["-qq", "-c", "apt.conf", ...settings.flatMap((setting) => ["-o", setting])];
    await run("apt-get", [...flags, "update"], options);
    await run("apt-get", [...flags, "download", `nats-server/${suite}`], options);

    const archive = (await readdir(folder)).find((name) => name.endsWith(".deb"));
    if (!archive) throw new Error("apt downloaded nothing");
    await run("dpkg-deb", ["--extract", archive, "unpacked"], options);
    return join(folder, "unpacked/usr/sbin/nats-server");
  },
});
