import type { SkippedObject } from "../../../../shared/agones/manifest.ts";
import { kindNamed } from "../../../../shared/domain/view-kinds.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { quote } from "../../../../shared/support/quote.ts";
import type { ApplyResponse } from "../../../api/routes/changes.ts";
import { ApiError, requestJson } from "../client.ts";
import { findStack, type GlobalOptions, type Stack } from "../endpoints.ts";
import { readUserFiles, type UserFile } from "../files.ts";
import { note, say } from "../output.ts";
import { qualifiedName } from "../targets.ts";

interface ApplyOptions {
  namespace?: string;
  labelSelector?: string;
  dryRun?: boolean;
}

/** `--dry-run` alone is true. With a mode, it is `client`, `server` or `none`. */
export type DryRunFlag = true | string;

export const isDryRun = (flag: DryRunFlag | undefined): boolean => flag !== undefined && flag !== "none";

export const isInvalidFile = (error: unknown): error is ApiError =>
  error instanceof ApiError && (error.status === 400 || error.status === 413);

export const noteSkipped = ({ kind, name }: SkippedObject, fileName: string): void =>
  note(`Skipped ${kind} ${quote(name)} of ${fileName}: it is not one of Agones's kinds`);

export function noteWarnings({ applied, skipped = [] }: ApplyResponse, fileName: string): void {
  for (const { kind, name, warnings = [] } of applied) {
    for (const warning of warnings) note(`Warning: ${qualifiedName({ kind: kindNamed(kind), name })}: ${warning}`);
  }
  for (const object of skipped) noteSkipped(object, fileName);
}

export async function applyFile(stack: Stack, { fileName, bytes }: UserFile, options: ApplyOptions): Promise<void> {
  const { namespace, labelSelector, dryRun } = options;
  const request = { method: "POST", query: { fileName, namespace, labelSelector, dryRun }, body: bytes } as const;
  const response = await requestJson<ApplyResponse>(stack, "apply", request);
  noteWarnings(response, fileName);
  for (const { kind, name, action } of response.applied) {
    say(`${qualifiedName({ kind: kindNamed(kind), name })} ${action}${dryRun ? " (dry run)" : ""}`);
  }
}

/** Applies each file whole or not at all. As with kubectl, an invalid file does not stop the rest. */
export async function applyFiles(stack: Stack, paths: readonly string[], options: ApplyOptions = {}): Promise<void> {
  const refusals: string[] = [];
  for (const file of await readUserFiles(paths)) {
    try {
      await applyFile(stack, file, options);
    } catch (error) {
      if (!isInvalidFile(error)) throw error;
      refusals.push(error.message);
    }
  }
  if (refusals.length > 0) throw new UserError(refusals.join("\n"));
}

export async function apply(
  options: GlobalOptions & { filename: string[]; selector?: string; dryRun?: DryRunFlag },
): Promise<void> {
  const { filename, namespace, selector: labelSelector, dryRun } = options;
  await applyFiles(await findStack(options), filename, { namespace, labelSelector, dryRun: isDryRun(dryRun) });
}
