import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { MAX_DOCUMENT_BYTES } from "../../../shared/support/documents.ts";
import { messageOf, UserError } from "../../../shared/support/errors.ts";

export interface UserFile {
  fileName: string;
  bytes: Buffer;
}

const cannotRead = (path: string, error: unknown): UserError => {
  const cause = (error as NodeJS.ErrnoException).code === "ENOENT" ? "there is no such file" : messageOf(error);
  return new UserError(`cannot read ${path}: ${cause}`);
};

/** `-` is standard input. Stops at the size limit, as the source may have no end. */
export async function readUserFile(path: string): Promise<UserFile> {
  const fileName = path === "-" ? "standard input" : path;
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      size += chunk.length;
      if (size > MAX_DOCUMENT_BYTES) throw new Error(`it is larger than the limit of ${MAX_DOCUMENT_BYTES} bytes`);
      chunks.push(chunk);
    }
  } catch (error) {
    throw cannotRead(fileName, error);
  }
  return { fileName, bytes: Buffer.concat(chunks) };
}

async function filesAt(path: string): Promise<string[]> {
  if (path === "-") return [path];
  try {
    if (!(await stat(path)).isDirectory()) return [path];
    const names = (await readdir(path, { withFileTypes: true }))
      .filter((entry) => !entry.isDirectory() && /^[^.].*\.(ya?ml|json)$/i.test(entry.name))
      .map(({ name }) => join(path, name));
    if (names.length === 0) throw new Error("it holds no .yaml, .yml or .json file");
    return names.sort();
  } catch (error) {
    throw cannotRead(path, error);
  }
}

/** A folder stands for the manifests directly in it, by name. */
export async function readUserFiles(paths: readonly string[]): Promise<UserFile[]> {
  const files: UserFile[] = [];
  for (const path of paths) for (const file of await filesAt(path)) files.push(await readUserFile(file));
  return files;
}
