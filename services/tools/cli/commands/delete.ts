import { setTimeout as sleep } from "node:timers/promises";
import { readManifests } from "../../../../shared/agones/manifest.ts";
import { DEFAULT_NAMESPACE } from "../../../../shared/agones/names.ts";
import { kindNamed, type ResourceTarget } from "../../../../shared/domain/view-kinds.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { ApiError, requestJson } from "../client.ts";
import { findStack, type GlobalOptions, type Stack } from "../endpoints.ts";
import { readUserFiles } from "../files.ts";
import { countMatches, note, say } from "../output.ts";
import { apiPathOf, parseTargets, qualifiedName } from "../targets.ts";
import { type DryRunFlag, isDryRun, noteSkipped } from "./apply.ts";
import { getObject, listObjects } from "./get.ts";

interface DeleteOptions extends GlobalOptions {
  filename?: string[];
  selector?: string;
  all?: boolean;
  ignoreNotFound?: boolean;
  wait: boolean;
  dryRun?: DryRunFlag;
}

const POLL_MS = 100;
const POLLS_BEFORE_NOTE = 50;

const isNotFound = (error: unknown): error is ApiError => error instanceof ApiError && error.status === 404;

async function targetsInFiles(paths: string[], defaultNamespace: string | undefined): Promise<ResourceTarget[]> {
  const files = await readUserFiles(paths);
  const manifests = files.flatMap(({ bytes, fileName }) =>
    readManifests(bytes, {
      fileName,
      namespace: defaultNamespace,
      maxListItems: Infinity,
      onSkipped: (object) => noteSkipped(object, fileName),
    }),
  );
  return manifests.map(({ kind, namespace, name }) => {
    if (!name) throw new UserError(`a ${kind} with generateName does not say which to delete; give its name`);
    return { kind: kindNamed(kind), namespace, name };
  });
}

async function findTargets(stack: Stack, words: string[], options: DeleteOptions): Promise<ResourceTarget[]> {
  const { filename, selector, all, namespace } = options;
  const named = parseTargets(words, namespace);
  // An empty selector does not count. It would match everything, and most likely comes from an unset variable.
  const ways = [filename, named.length > 0, selector?.trim(), all].filter(Boolean);
  const hasFittingArguments = filename ? words.length === 0 : words.length > 0;
  if (ways.length !== 1 || !hasFittingArguments) {
    throw new UserError("say what to delete in one of these ways: KIND NAME, KIND -l LABELS, KIND --all, or -f FILE");
  }
  if (named.length > 0) return named;
  if (filename) return targetsInFiles(filename, namespace);

  const views = await listObjects(stack, words[0] ?? "", options);
  if (views.length === 0) note("No resources found.");
  return views.map(({ kind, metadata }) => ({
    kind: kindNamed(kind),
    namespace: namespace ?? DEFAULT_NAMESPACE,
    name: metadata.name,
  }));
}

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
  for (const target of await findTargets(stack, words, options)) {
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
  if (notFoundMessages.length > 0) throw new UserError(notFoundMessages.join("\n"));
}
