import { setTimeout as sleep } from "node:timers/promises";
import { readManifests } from "../../../../shared/agones/manifest.ts";
import { DEFAULT_NAMESPACE } from "../../../../shared/agones/names.ts";
import { kindNamed, type Target } from "../../../../shared/domain/view-kinds.ts";
import type { View } from "../../../../shared/domain/views.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { ApiError, requestJson } from "../client.ts";
import { findStack, type GlobalOptions, type Stack } from "../endpoints.ts";
import { readUserFiles } from "../files.ts";
import { note, say } from "../output.ts";
import { locate, parseTargets, titleOf } from "../targets.ts";
import { noteSkipped } from "./apply.ts";
import { list } from "./get.ts";

export interface DeleteOptions extends GlobalOptions {
  filename?: string[];
  selector?: string;
  all?: boolean;
  ignoreNotFound?: boolean;
  wait: boolean;
  dryRun?: true | string;
}

const POLL_MS = 100;
const QUIET_POLLS = 50;

const isNotFound = (error: unknown): error is ApiError => error instanceof ApiError && error.status === 404;

async function targetsOf(stack: Stack, words: string[], options: DeleteOptions): Promise<Target[]> {
  const { filename, selector, all, namespace } = options;
  const named = parseTargets(words, namespace);
  // An empty selector matches everything, and is more likely an unset variable than a wish.
  const ways = [filename, named.length > 0, selector?.trim(), all].filter(Boolean);
  if (ways.length !== 1 || Boolean(filename) === words.length > 0) {
    throw new UserError("say what to delete in one of these ways: KIND NAME, KIND -l LABELS, KIND --all, or -f FILE");
  }
  if (named.length > 0) return named;
  if (filename) {
    return (await readUserFiles(filename))
      .flatMap(({ bytes, fileName }) =>
        readManifests(bytes, {
          fileName,
          namespace,
          maxListItems: Infinity,
          onSkipped: (object) => noteSkipped(object, fileName),
        }),
      )
      .map(({ kind, namespace, name }) => {
        if (!name) throw new UserError(`a ${kind} with generateName does not say which to delete; give its name`);
        return { kind: kindNamed(kind), namespace, name };
      });
  }
  const views = await list(stack, words[0] ?? "", options);
  if (views.length === 0) note("No resources found.");
  return views.map(({ kind, metadata: { name } }) => ({
    kind: kindNamed(kind),
    namespace: namespace ?? DEFAULT_NAMESPACE,
    name,
  }));
}

/** By UID, since another of the same name may take its place. */
async function waitUntilGone(stack: Stack, target: Target, uid: string): Promise<void> {
  const { path, query } = locate(target);
  try {
    for (let polls = 0; (await requestJson<View>(stack, path, { query })).metadata.uid === uid; polls++) {
      if (polls === QUIET_POLLS) note(`Waiting for ${titleOf(target)} to stop. Ctrl-C ends only the wait.`);
      await sleep(POLL_MS);
    }
  } catch (error) {
    if (isNotFound(error)) return;
    if (!(error instanceof UserError)) throw error;
    throw new UserError(`the deletion of ${titleOf(target)} is logged, but its end was not seen: ${error.message}`);
  }
}

export async function remove(words: string[], options: DeleteOptions): Promise<void> {
  const stack = await findStack(options);
  // Absent rather than false, which the api of 0.1.0 would refuse.
  const dryRun = (options.dryRun ?? "none") !== "none" || undefined;
  const deleted: [Target, string][] = [];
  const missing: string[] = [];
  for (const target of await targetsOf(stack, words, options)) {
    const { path, query } = locate(target);
    try {
      const call = { method: "DELETE", query: { ...query, dryRun } } as const;
      const { uid, matches = 0 } = await requestJson<{ uid: string; matches?: number }>(stack, path, call);
      if (!dryRun) deleted.push([target, uid]);
      say(`${titleOf(target)} deleted${dryRun ? " (dry run)" : ""}`);
      if (matches > 0) note(`That ${dryRun ? "would end" : "ends"} ${matches} ${matches === 1 ? "match" : "matches"}.`);
    } catch (error) {
      if (!isNotFound(error)) throw error;
      // What was only listed may well have gone since, with its owner.
      if (!options.ignoreNotFound && !options.all && !options.selector) missing.push(error.message);
    }
  }
  if (options.wait) for (const [target, uid] of deleted) await waitUntilGone(stack, target, uid);
  if (missing.length > 0) throw new UserError(missing.join("\n"));
}
