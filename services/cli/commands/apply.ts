import { readFile } from "node:fs/promises";
import { harmless } from "../../../shared/support/terminal.ts";
import { request } from "../client.ts";
import type { Stack } from "../endpoints.ts";

export interface ApplyOptions {
  namespace?: string;
  dryRun?: boolean;
}

/** Applies each file whole or not at all, and prints what it did. */
export async function applyFiles(stack: Stack, paths: readonly string[], options: ApplyOptions = {}): Promise<void> {
  for (const fileName of paths) {
    const query = { fileName, namespace: options.namespace, dryRun: options.dryRun };
    const response = await request(stack, "apply", { method: "POST", query, body: await readFile(fileName) });
    console.log(harmless(await response.text()));
  }
}
