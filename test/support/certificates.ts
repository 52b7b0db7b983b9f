import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { isIP } from "node:net";
import { basename, join } from "node:path";
import { generate } from "selfsigned";

async function make(name, extensions, options) {
  const made = await generate([{ name: "commonName", value: name }], {
    keyType: "ec",
    algorithm: "sha256",
    notBeforeDate: new Date(Date.now() - 3_600_000),
    extensions,
    ...options,
  });
  return { cert: made.cert, key: made.private };
}

/** A CA. `issue` gives `{ cert, key }`, good for a server at `hosts` and for a client called `commonName`. */
export async function authority(name = "test-ca", caOptions = {}) {
  const ca = await make(name, [{ name: "basicConstraints", cA: true, critical: true }], caOptions);
  const issue = (commonName = "localhost", hosts = ["localhost", "127.0.0.1"], options = {}) => {
    const altNames = hosts.map((host) => (isIP(host) ? { type: 7, ip: host } : { type: 2, value: host }));
    const usage = { name: "extKeyUsage", serverAuth: true, clientAuth: true };
    return make(commonName, [usage, { name: "subjectAltName", altNames }], { ca, ...options });
  };
  return { ...ca, issue };
}

/** Fills a folder, or replaces its content, as the kubelet does for a Secret: by swapping one symbolic link. */
export function mountSecret(directory, files) {
  mkdirSync(directory, { recursive: true });
  const before = readdirSync(directory);
  const version = mkdtempSync(join(directory, "..version-"));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(version, name), String(text));
  symlinkSync(basename(version), join(directory, "..data_tmp"));
  renameSync(join(directory, "..data_tmp"), join(directory, "..data"));
  for (const name of Object.keys(files)) {
    if (!before.includes(name)) symlinkSync(join("..data", name), join(directory, name));
  }
  for (const name of before) {
    if (name !== "..data" && !Object.hasOwn(files, name)) rmSync(join(directory, name), { recursive: true });
  }
  return directory;
}

export const mountPair = (directory, { cert, key }) => mountSecret(directory, { "tls.crt": cert, "tls.key": key });
