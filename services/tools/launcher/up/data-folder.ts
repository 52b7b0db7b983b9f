// The data folder of `up`: what is where in it, and its secrets.
import { randomBytes } from "node:crypto";
import { chmodSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { z } from "zod";
import { requireFreeSpace } from "../../../../infra/nats/disk.ts";
import { readJson } from "../../../../shared/local/files.ts";
import { messageOf, UserError } from "../../../../shared/support/errors.ts";

export const dataPathsOf = (data: string) => ({
  api: resolve(data, "api.json"),
  gateway: resolve(data, "gateway.json"),
  lock: resolve(data, "lock"),
  log: join(data, "matchyard.log"),
  nats: resolve(data, "nats"),
  /** Exists from a recovery until the next start that succeeds. */
  recovered: resolve(data, "recovered.json"),
  runtime: resolve(data, "runtime"),
  secrets: resolve(data, "secrets.json"),
  witness: resolve(data, "witness.json"),
});

/** A folder that holds the user's other files, such as /tmp, keeps its mode. What Matchyard puts in it is private anyway. */
export function makeDataFolder(data: string): void {
  const { lock, runtime } = dataPathsOf(data);
  try {
    mkdirSync(data, { recursive: true });
    if (readdirSync(data).length === 0) chmodSync(data, 0o700);
    for (const folder of [lock, runtime]) mkdirSync(folder, { recursive: true, mode: 0o700 });
    requireFreeSpace(data);
  } catch (error) {
    if (error instanceof UserError) throw error;
    throw new UserError(`cannot use ${data} as the data folder (${messageOf(error)}); name another with --data`);
  }
}

/** Only its owner can read the file, and nobody sees it half written. */
export function writePrivateJson(path: string, content: unknown): void {
  const draft = `${path}.new`;
  rmSync(draft, { force: true });
  writeFileSync(draft, `${JSON.stringify(content, null, 2)}\n`, { mode: 0o600, flush: true });
  renameSync(draft, path);
}

/** A secret for each key, the same on every start. One that was lost is made anew, as no stored data depends on it. */
export function loadOrCreateSecrets(data: string, keys: readonly string[]): Record<string, string> {
  const path = dataPathsOf(data).secrets;
  const stored = readJson(path, z.record(z.string(), z.string())) ?? {};
  const wanted = Object.fromEntries(keys.map((key) => [key, stored[key] || randomBytes(32).toString("hex")]));
  writePrivateJson(path, { ...stored, ...wanted });
  return wanted;
}
