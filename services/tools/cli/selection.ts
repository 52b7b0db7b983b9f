// Which objects a command is about. As in kubectl, that is said by names, by a selector, by `--all` or by manifests.
import { DEFAULT_NAMESPACE } from "../../../shared/agones/names.ts";
import { kindNamed, type ResourceTarget, VIEW_KINDS, type ViewKind } from "../../../shared/domain/view-kinds.ts";
import type { View } from "../../../shared/domain/views.ts";
import { UserError } from "../../../shared/support/errors.ts";
import { ApiError, isNotFound, requestJson } from "./client.ts";
import type { GlobalOptions, Stack } from "./endpoints.ts";
import { apiPathOf, parseTargets, qualifiedName } from "./targets.ts";

export interface SelectionOptions extends GlobalOptions {
  filename?: string[];
  selector?: string;
  all?: boolean;
  allNamespaces?: boolean;
}

/** Without a namespace, it covers every one. */
export interface Listing {
  kinds: ViewKind[];
  namespace?: string;
  labelSelector?: string;
}

export type Selection = { targets: ResourceTarget[] } | Listing;

export const targetOfView = ({ kind, metadata }: View): ResourceTarget => ({
  kind: kindNamed(kind),
  namespace: "namespace" in metadata ? metadata.namespace : DEFAULT_NAMESPACE,
  name: metadata.name,
});

/** `kinds` is one kind, several separated by commas, or `all`. */
function listingOf(kinds: string, { allNamespaces, namespace, selector }: SelectionOptions): Listing {
  return {
    kinds: kinds === "all" ? ["fleet", "gss", "gs"] : kinds.split(",").map(kindNamed),
    namespace: allNamespaces ? undefined : (namespace ?? DEFAULT_NAMESPACE),
    labelSelector: selector,
  };
}

/** `verb` is for messages. For a command that only reads, a kind alone stands for all of its objects. */
export async function parseSelection(
  words: string[],
  options: SelectionOptions,
  { verb, kindAloneIsAll = false }: { verb: string; kindAloneIsAll?: boolean },
): Promise<Selection> {
  const { filename, selector, all, allNamespaces, namespace } = options;
  const named = parseTargets(words, namespace);
  if (named.length > 0 && kindAloneIsAll && (allNamespaces || selector !== undefined)) {
    throw new UserError("give either a name, or -A and -l");
  }
  if (named.length > 0 && allNamespaces) throw new UserError("give either a name or -A");
  // An empty selector does not count. It would match everything, and most likely comes from an unset variable.
  const ways = [filename, named.length > 0, selector?.trim(), all].filter(Boolean).length;
  const hasFittingArguments = filename ? words.length === 0 : words.length > 0;
  if (ways > 1 || (ways === 0 && !kindAloneIsAll) || !hasFittingArguments) {
    const whole = kindAloneIsAll ? "KIND" : "KIND --all";
    throw new UserError(`say what to ${verb} in one of these ways: KIND NAME, KIND -l LABELS, ${whole}, or -f FILE`);
  }
  if (named.length > 0) return { targets: named };
  if (!filename) return listingOf(words[0] ?? "", options);
  const { targetsInFiles } = await import("./manifest-targets.ts");
  return { targets: await targetsInFiles(filename, namespace, verb) };
}

export const getObject = (stack: Stack, target: ResourceTarget): Promise<View> =>
  requestJson<View>(stack, apiPathOf(target), { query: { namespace: target.namespace } });

export async function listObjects(stack: Stack, { kinds, ...query }: Listing): Promise<View[]> {
  const paths = kinds.map((kind) => VIEW_KINDS[kind].plural);
  const lists = await Promise.all(paths.map((path) => requestJson<{ items: View[] }>(stack, path, { query })));
  return lists.flatMap(({ items }) => items);
}

export const findTargets = async (stack: Stack, selection: Selection): Promise<ResourceTarget[]> =>
  "targets" in selection ? selection.targets : (await listObjects(stack, selection)).map(targetOfView);

/** `missing` has a message for each name that was not found. */
export async function findObjects(stack: Stack, selection: Selection): Promise<{ views: View[]; missing: string[] }> {
  if (!("targets" in selection)) return { views: await listObjects(stack, selection), missing: [] };
  const views: View[] = [];
  const missing: string[] = [];
  for (const target of selection.targets) {
    try {
      views.push(await getObject(stack, target));
    } catch (error) {
      if (!isNotFound(error)) throw error;
      missing.push(error.message);
    }
  }
  return { views, missing };
}

export function throwIfAny(messages: string[]): void {
  if (messages.length > 0) throw new UserError(messages.join("\n"));
}

export const noResourcesMessage = ({ allNamespaces, namespace = DEFAULT_NAMESPACE }: SelectionOptions): string =>
  allNamespaces ? "No resources found." : `No resources found in namespace ${namespace}.`;

/** As in kubectl, a refusal about one object does not stop the work on the others. The refusals are thrown at the end. */
export async function changeEach(
  stack: Stack,
  selection: Selection,
  change: (target: ResourceTarget) => Promise<void>,
): Promise<number> {
  const targets = await findTargets(stack, selection);
  const refusals: string[] = [];
  for (const target of targets) {
    try {
      await change(target);
    } catch (error) {
      if (!(error instanceof ApiError) || ![400, 404, 409].includes(error.status)) throw error;
      if (error.status !== 404) refusals.push(`${qualifiedName(target)}: ${error.message}`);
      // An object that was found by listing may have gone since.
      else if ("targets" in selection) refusals.push(error.message);
    }
  }
  throwIfAny(refusals);
  return targets.length;
}
