import type { Skipped } from "../../../../shared/agones/manifest.ts";
import { kindNamed } from "../../../../shared/domain/view-kinds.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { quote } from "../../../../shared/support/quote.ts";
import type { ApplyReply } from "../../../api/routes/apply.ts";
import { ApiError, requestJson } from "../client.ts";
import { findStack, type GlobalOptions, type Stack } from "../endpoints.ts";
import { readUserFiles, type UserFile } from "../files.ts";
import { note, say } from "../output.ts";
import { titleOf } from "../targets.ts";

export interface ApplyOptions {
  namespace?: string;
  dryRun?: boolean;
}

const isAboutTheFile = (error: unknown): error is ApiError =>
  error instanceof ApiError && (error.status === 400 || error.status === 413);

export const noteSkipped = ({ kind, name }: Skipped, fileName: string): void =>
  note(`Skipped ${kind} ${quote(name)} of ${fileName}: it is not one of Agones's kinds`);

export async function applyFile(
  stack: Stack,
  { fileName, bytes }: UserFile,
  { namespace, dryRun }: ApplyOptions,
): Promise<void> {
  const call = { method: "POST", query: { fileName, namespace, dryRun }, body: bytes } as const;
  const { applied, skipped = [] } = await requestJson<ApplyReply>(stack, "apply", call);
  for (const { kind, name, action, warnings = [] } of applied) {
    const title = titleOf({ kind: kindNamed(kind), name });
    for (const warning of warnings) note(`Warning: ${title}: ${warning}`);
    say(`${title} ${action}${dryRun ? " (dry run)" : ""}`);
  }
  for (const object of skipped) noteSkipped(object, fileName);
}

/** Applies each file whole or not at all, and prints what it did. As with kubectl, a wrong file stops no other. */
export async function applyFiles(stack: Stack, paths: readonly string[], options: ApplyOptions = {}): Promise<void> {
  const refusals: string[] = [];
  for (const file of await readUserFiles(paths)) {
    try {
      await applyFile(stack, file, options);
    } catch (error) {
      if (!isAboutTheFile(error)) throw error;
      refusals.push(error.message);
    }
  }
  if (refusals.length > 0) throw new UserError(refusals.join("\n"));
}

export async function apply(options: GlobalOptions & { filename: string[]; dryRun?: true | string }): Promise<void> {
  const { filename, namespace, dryRun = "none" } = options;
  await applyFiles(await findStack(options), filename, { namespace, dryRun: dryRun !== "none" });
}
