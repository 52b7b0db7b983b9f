import { setTimeout as sleep } from "node:timers/promises";
import type { ResourceTarget } from "../../../../shared/domain/view-kinds.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { isNotFound, requestJson } from "../client.ts";
import { findStack, type Stack } from "../endpoints.ts";
import { countMatches, note, say } from "../output.ts";
import { findTargets, getObject, parseSelection, type SelectionOptions, throwIfAny } from "../selection.ts";
import { apiPathOf, qualifiedName } from "../targets.ts";
import { type DryRunFlag, isDryRun } from "./apply.ts";

interface DeleteOptions extends SelectionOptions {
  ignoreNotFound?: boolean;
  wait: boolean;
  dryRun?: DryRunFlag;
}

const POLL_MS = 100;
const POLLS_BEFORE_NOTE = 50;

/** Resolves with the object's UID. */
async function requestDeletion(stack: Stack, target: ResourceTarget, dryRun: boolean): Promise<string> {
  // `dryRun` is left out instead of being false, because the api of 0.1.0 refuses the parameter.
  const query = { namespace: target.namespace, dryRun: dryRun ? true : undefined };
  const { uid, matches = 0 } = await requestJson<{ uid: string; matches?: number }>(stack, apiPathOf(target), {
    method: "DELETE",
    query,
  });
  say(`${qualifiedName(target)} deleted${dryRun ? " (dry run)" : ""}`);
  if (matches > 0) note(`That ${dryRun ? "would end" : "ends"} ${countMatches(matches)}.`);
  return uid;
}

async function waitUntilGone(stack: Stack, target: ResourceTarget, uid: string): Promise<void> {
  const name = qualifiedName(target);
  try {
    for (let polls = 0; ; polls++) {
      const current = await getObject(stack, target);
      // Another object of the same name has taken its place.
      if (current.metadata.uid !== uid) return;
      if (polls === POLLS_BEFORE_NOTE) note(`Waiting for ${name} to stop. Ctrl-C ends only the wait.`);
      await sleep(POLL_MS);
    }
  } catch (error) {
    if (isNotFound(error)) return;
    if (!(error instanceof UserError)) throw error;
    throw new UserError(`the deletion of ${name} is logged, but its end was not seen: ${error.message}`);
  }
}

export async function deleteObjects(words: string[], options: DeleteOptions): Promise<void> {
  const stack = await findStack(options);
  const dryRun = isDryRun(options.dryRun);
  // An object that was found by listing may have gone since, together with its owner.
  const ignoreNotFound = options.ignoreNotFound || options.all || options.selector;
  const deleted: { target: ResourceTarget; uid: string }[] = [];
  const notFoundMessages: string[] = [];
  const selection = await parseSelection(words, options, { verb: "delete" });
  const targets = await findTargets(stack, selection);
  if (targets.length === 0 && "kinds" in selection) note("No resources found.");
  for (const target of targets) {
    try {
      deleted.push({ target, uid: await requestDeletion(stack, target, dryRun) });
    } catch (error) {
      if (!isNotFound(error)) throw error;
      if (!ignoreNotFound) notFoundMessages.push(error.message);
    }
  }
  if (options.wait && !dryRun) {
    for (const { target, uid } of deleted) await waitUntilGone(stack, target, uid);
  }
  throwIfAny(notFoundMessages);
}
