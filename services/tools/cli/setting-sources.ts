// Gathers the three sources of settings for the commands that take them: a file, variables, and `--set`.
import type { SettingSources } from "../../../shared/settings/load.ts";
import { UserError } from "../../../shared/support/errors.ts";

export interface SettingOptions {
  config?: string;
  set?: string[];
}

async function readConfig(path: string): Promise<SettingSources["file"]> {
  // Imported here, so that a service without a file does not load the YAML library.
  const { parseDocuments } = await import("../../../shared/support/documents.ts");
  const { readUserFile } = await import("./files.ts");
  const { fileName: name, bytes } = await readUserFile(path);
  const [first, second] = parseDocuments(bytes, name);
  if (second) throw new UserError(`${name}: settings go in one document, but document ${second.number} is another`);
  const content = first?.value ?? {};
  if (typeof content !== "object" || Array.isArray(content)) {
    throw new UserError(`${name}: settings are written as KEY: VALUE`);
  }
  return { name, content };
}

export async function settingSources({ config, set }: SettingOptions): Promise<SettingSources> {
  const path = config ?? process.env.MATCHYARD_CONFIG;
  const file = path ? await readConfig(path) : undefined;
  return { file, environment: process.env, assignments: set };
}
