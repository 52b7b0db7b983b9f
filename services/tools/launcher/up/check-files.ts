import { stat } from "node:fs/promises";
import { readManifests } from "../../../../shared/agones/manifest.ts";
import { readUserFiles } from "../../cli/files.ts";

async function isPipe(path: string): Promise<boolean> {
  const kind = await stat(path).catch(() => undefined);
  return path === "-" || (kind !== undefined && !kind.isFile() && !kind.isDirectory());
}

/** Rejects if a file cannot be read or is wrong. A pipe can be read only once, so it is checked when it is applied. */
export async function checkFiles(paths: readonly string[]): Promise<void> {
  for (const path of paths) {
    if (await isPipe(path)) continue;
    for (const { fileName, bytes } of await readUserFiles([path]))
      readManifests(bytes, { fileName, maxListItems: Infinity, onSkipped() {} });
  }
}
