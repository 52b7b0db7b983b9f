import { readFile } from "node:fs/promises";
import { parse } from "yaml";
import type { SettingSources } from "../../shared/settings/load.ts";

export interface SettingOptions {
  config?: string;
  set?: string[];
}

export async function settingSources({ config, set }: SettingOptions): Promise<SettingSources> {
  const name = config ?? process.env.MATCHYARD_CONFIG;
  const file = name ? { name, content: parse(await readFile(name, "utf8")) } : undefined;
  return { file, environment: process.env, assignments: set };
}
