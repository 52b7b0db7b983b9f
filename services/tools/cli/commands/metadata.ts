// `label` and `annotate`.
import { UserError } from "../../../../shared/support/errors.ts";
import { quote } from "../../../../shared/support/quote.ts";
import type { EditResponse } from "../../../api/routes/edits.ts";
import { ApiError, requestJson } from "../client.ts";
import { findStack } from "../endpoints.ts";
import { note, say } from "../output.ts";
import { changeEach, noResourcesMessage, parseSelection, type SelectionOptions } from "../selection.ts";
import { apiPathOf, qualifiedName } from "../targets.ts";
import { type DryRunFlag, isDryRun } from "./apply.ts";

type Verb = "label" | "annotate";

interface MetadataOptions extends SelectionOptions {
  overwrite?: boolean;
  dryRun?: DryRunFlag;
}

const isChange = (word: string): boolean => word.includes("=") || word.endsWith("-");

/** The words that name objects come first. `KEY=VALUE` sets a key, and `KEY-` removes it, which null stands for. */
export function parseChanges(words: string[]): { subjects: string[]; patch: Map<string, string | null> } {
  const first = words.findIndex(isChange);
  if (first < 0) throw new UserError("give at least one change, as KEY=VALUE or KEY-");
  const patch = new Map<string, string | null>();
  for (const word of words.slice(first)) {
    if (!isChange(word)) throw new UserError(`${quote(word)} is not KEY=VALUE or KEY-; objects go before the changes`);
    const equalsAt = word.indexOf("=");
    const key = word.slice(0, equalsAt);
    const value = equalsAt < 0 ? null : word.slice(equalsAt + 1);
    if (key === "") throw new UserError(`${quote(word)} has no key`);
    if (patch.has(key) && (patch.get(key) === null) !== (value === null)) {
      throw new UserError(`${quote(key)} cannot be both set and removed`);
    }
    patch.set(key, value);
  }
  return { subjects: words.slice(0, first), patch };
}

/** These are kubectl's words. */
function outcomeOf(verb: Verb, changed: boolean, patch: Map<string, string | null>): string {
  if (verb === "annotate") return "annotated";
  if (!changed) return "not labeled";
  return [...patch.values()].every((value) => value === null) ? "unlabeled" : "labeled";
}

export async function changeMetadata(verb: Verb, words: string[], options: MetadataOptions): Promise<void> {
  const { overwrite, selector: labelSelector } = options;
  const dryRun = isDryRun(options.dryRun);
  const { subjects, patch } = parseChanges(words);
  const selection = await parseSelection(subjects, options, { verb });
  const stack = await findStack(options);
  // The selector is checked again in the commit, because an allocation may have changed the labels since the listing.
  const field = verb === "label" ? "labels" : "annotations";
  const body = JSON.stringify({ [field]: Object.fromEntries(patch), overwrite, labelSelector });
  const count = await changeEach(stack, selection, async (target) => {
    const request = { method: "POST", query: { namespace: target.namespace, dryRun }, body } as const;
    const { changed } = await requestJson<EditResponse>(stack, `${apiPathOf(target)}/metadata`, request).catch(
      (error: unknown) => {
        if (!(error instanceof ApiError) || !error.message.includes("already has a value")) throw error;
        throw new ApiError(error.status, `${error.message}, and --overwrite is false`);
      },
    );
    say(`${qualifiedName(target)} ${outcomeOf(verb, changed, patch)}${dryRun ? " (dry run)" : ""}`);
  });
  if (count === 0) note(noResourcesMessage(options));
}
