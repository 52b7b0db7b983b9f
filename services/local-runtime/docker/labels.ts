// The labels by which Matchyard knows its own containers. A name proves nothing, so none is ever looked up.
import { realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { unlessMissing } from "../../../shared/local/files.ts";
import type { Role } from "../driver.ts";

export const DIRECTORY_LABEL = "matchyard.dev/directory";
export const POD_LABEL = "matchyard.dev/pod";
export const ROLE_LABEL = "matchyard.dev/role";

export type Labels = Record<string, string>;

/** One spelling for a runtime's folder, through whatever link it is reached, and also once it is deleted. */
export function canonicalPath(directory: string): string {
  const path = resolve(directory);
  return unlessMissing(() => realpathSync(path)) ?? join(canonicalPath(dirname(path)), basename(path));
}

export const podLabels = (directory: string, podUid: string): Labels => ({
  [DIRECTORY_LABEL]: directory,
  [POD_LABEL]: podUid,
});

export const containerLabels = (pod: Labels, role: Role): Labels => ({ ...pod, [ROLE_LABEL]: role });

export const hasLabels = (actual: Labels | undefined, wanted: Labels): boolean =>
  Object.entries(wanted).every(([name, value]) => actual?.[name] === value);

/** The options that list every container with these labels. */
export const withLabels = (labels: Labels) => ({
  all: true,
  filters: { label: Object.entries(labels).map(([name, value]) => `${name}=${value}`) },
});
