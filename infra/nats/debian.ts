import { mkdir, readdir, writeFile } from "node:fs/promises";
import { userInfo } from "node:os";
import { join } from "node:path";
import { run, type Source } from "./program.ts";

const KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";

/** Picks Debian's main archive from lines of `URI RELEASE COMPONENT`, among security and vendors' archives. */
export function mirrorAmong(targets: string): string | undefined {
  return targets
    .split("\n")
    .map((line) => line.split(" "))
    .find(
      ([uri = "", release = "", part]) => /debian(\.list)?\/$/.test(uri) && /^\w+$/.test(release) && part === "main",
    )
    ?.at(0);
}

/** Apt checks the signatures. It works on state of its own, so it needs no root and leaves the machine as it is. */
export const debianPackage = (suite: string): Source => ({
  name: "Debian's package",
  async fetch(folder, signal) {
    const options = { cwd: folder, signal };
    const format = "$(REPO_URI) $(RELEASE) $(COMPONENT)";
    const mirror = mirrorAmong(
      await run("apt-get", ["indextargets", "--no-release-info", "--format", format], options),
    );
    if (!mirror) throw new Error("apt knows no Debian mirror");

    for (const name of ["lists/partial", "cache", "none"]) await mkdir(join(folder, name), { recursive: true });
    await writeFile(join(folder, "debian.list"), `deb [signed-by=${KEYRING}] ${mirror} ${suite} main\n`);
    // The machine's hooks tend the machine's own apt state.
    const hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"];
    await writeFile(join(folder, "apt.conf"), hooks.map((hook) => `#clear APT::Update::${hook};\n`).join(""));
    const settings = Object.entries({
      "Dir::Etc::SourceList": join(folder, "debian.list"),
      "Dir::Etc::SourceParts": join(folder, "none"),
      "Dir::State::Lists": join(folder, "lists"),
      "Dir::Cache": join(folder, "cache"),
      "Acquire::Languages": "none",
      "APT::Update::Error-Mode": "any",
      // Root's apt would hand the download to a user who cannot write to this folder.
      ...(process.getuid?.() === 0 && { "APT::Sandbox::User": userInfo().username }),
    }).flatMap(([key, value]) => ["-o", `${key}=${value}`]);
    const apt = (...args: string[]) => run("apt-get", ["-qq", "-c", "apt.conf", ...settings, ...args], options);
    await apt("update");
    await apt("download", `nats-server/${suite}`);

    const archive = (await readdir(folder)).find((name) => name.endsWith(".deb"));
    if (!archive) throw new Error("apt downloaded nothing");
    await run("dpkg-deb", ["--extract", archive, "unpacked"], options);
    return join(folder, "unpacked/usr/sbin/nats-server");
  },
});
