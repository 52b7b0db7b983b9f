// Small, private files that must make sense after their writer has been killed.
import { closeSync, fstatSync, openSync, readFileSync, readSync, renameSync, writeFileSync } from "node:fs";
import type { z } from "zod";

export const PRIVATE_FILE = 0o600;
export const PRIVATE_FOLDER = { recursive: true, mode: 0o700 } as const;

export const hasCode = (error: unknown, ...codes: string[]): boolean =>
  error instanceof Error && "code" in error && codes.includes(String(error.code));

/** Runs `read`, and returns undefined if the file or folder that it reads does not exist. */
export function unlessMissing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (hasCode(error, "ENOENT", "ENOTDIR")) return undefined;
    throw error;
  }
}

export const readText = (path: string): string | undefined => unlessMissing(() => readFileSync(path, "utf8"));

/** Undefined if the file is missing or garbled, as a power cut can leave it. */
export function readJson<T>(path: string, schema: z.ZodType<T>): T | undefined {
  const text = readText(path);
  try {
    return schema.parse(JSON.parse(text ?? ""));
  } catch {
    return undefined;
  }
}

/** A reader sees the old content or the new, whenever the writer is killed. */
export function replaceFile(path: string, content: string): void {
  writeFileSync(`${path}.new`, content, { mode: PRIVATE_FILE });
  renameSync(`${path}.new`, path);
}

const TAIL_BYTES = 2_048;

/** The end of a file, or nothing if there is no such file. */
export function readTail(path: string): string {
  const file = unlessMissing(() => openSync(path, "r"));
  if (file === undefined) return "";
  try {
    const tail = Buffer.alloc(TAIL_BYTES);
    const start = Math.max(0, fstatSync(file).size - TAIL_BYTES);
    const length = readSync(file, tail, 0, TAIL_BYTES, start);
    return tail.toString("utf8", 0, length);
  } finally {
    closeSync(file);
  }
}
