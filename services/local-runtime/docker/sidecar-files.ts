// Collects the sidecar's program from this installation. It is sent to the engine, and not mounted, because an engine
// in a virtual machine sees only some of this machine's folders.
import { createHash } from "node:crypto";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pack } from "tar-stream";
import { compiled } from "../sidecar.ts";

/** Files keep their whole path below this folder of the image, so Node finds each package as it does here. */
const IMAGE_ROOT = "/matchyard";
const CODE_FOLDERS = ["shared", "services/sidecar", "services/local-runtime/docker"];
/** Large, and never loaded by a sidecar. Every other dependency is sent. */
const UNUSED_PACKAGES = [
  "@extism/extism",
  "@kubernetes/client-node",
  "dockerode",
  "fastify",
  "nats",
  "prom-client",
  "tar-stream",
];
const UNUSED_FILE = /\.([cm]?ts|map|md)$/;

export const SIDECAR_PROGRAM = IMAGE_ROOT + compiled("services/local-runtime/docker/pod-main.js");

export interface SidecarFiles {
  files: string[];
  /** For each package that is installed as a link, where that leads. */
  links: Map<string, string>;
  /** Changes whenever one of the files does. */
  fingerprint: string;
}

async function filesIn(folder: string): Promise<string[]> {
  const files: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory() && entry.name !== "node_modules") files.push(...(await filesIn(path)));
    else if (entry.isFile() && !UNUSED_FILE.test(entry.name)) files.push(path);
  }
  return files;
}

/** Where the package of `manifest` finds each of its dependencies. */
function dependencyFolders(manifest: string, except: readonly string[] = []): string[] {
  const { dependencies = {}, peerDependencies = {} } = JSON.parse(readFileSync(manifest, "utf8"));
  // Asked for the name itself, Node would give no folders for a package that is named like one of its own modules.
  const parents = createRequire(manifest).resolve.paths("any-package") ?? [];
  return Object.keys({ ...dependencies, ...peerDependencies })
    .filter((name) => !except.includes(name))
    .flatMap((name) => parents.map((parent) => join(parent, name)).find(existsSync) ?? []);
}

export async function findSidecarFiles(): Promise<SidecarFiles> {
  const manifest = join(compiled(""), "../package.json");
  const folders = new Set(CODE_FOLDERS.map(compiled));
  const links = new Map<string, string>();
  const waiting = dependencyFolders(manifest, UNUSED_PACKAGES);
  for (const path of waiting) {
    const folder = realpathSync(path);
    if (folder !== path) links.set(path, folder);
    if (folders.has(folder)) continue;
    folders.add(folder);
    waiting.push(...dependencyFolders(join(folder, "package.json")));
  }
  const files = [manifest, ...(await Promise.all([...folders].map(filesIn))).flat()].sort();
  const hash = createHash("sha256");
  for (const path of files) {
    const { size, mtimeMs } = await stat(path);
    hash.update(`${path}\0${size}\0${mtimeMs}\0`);
  }
  return { files, links, fingerprint: hash.digest("hex") };
}

/** The archive from which the engine builds the sidecar's image. Its files are readable for all, whatever the umask. */
export async function buildContext(baseImage: string, { files, links }: SidecarFiles): Promise<Readable> {
  const archive = pack();
  archive.entry({ name: "Dockerfile" }, `FROM ${baseImage}\nCOPY files ${IMAGE_ROOT}\n`);
  for (const path of files) archive.entry({ name: `files${path}`, mode: 0o644 }, await readFile(path));
  for (const [path, folder] of links) {
    archive.entry({ name: `files${path}`, type: "symlink", linkname: IMAGE_ROOT + folder });
  }
  archive.finalize();
  return Readable.from(archive);
}
