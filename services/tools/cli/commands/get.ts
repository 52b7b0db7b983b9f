import { DEFAULT_NAMESPACE } from "../../../../shared/agones/names.ts";
import { kindNamed, listOf, type ResourceTarget, VIEW_KINDS } from "../../../../shared/domain/view-kinds.ts";
import type { View } from "../../../../shared/domain/views.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { requestJson } from "../client.ts";
import { findStack, type GlobalOptions, type Stack } from "../endpoints.ts";
import { note, print, printData } from "../output.ts";
import { viewTable } from "../tables.ts";
import { apiPathOf, parseTargets, qualifiedName } from "../targets.ts";

interface ListOptions extends GlobalOptions {
  allNamespaces?: boolean;
  selector?: string;
}

interface GetOptions extends ListOptions {
  output?: "json" | "yaml" | "wide" | "name";
}

export const getObject = (stack: Stack, target: ResourceTarget): Promise<View> =>
  requestJson<View>(stack, apiPathOf(target), { query: { namespace: target.namespace } });

/** `kinds` is one kind, several separated by commas, or `all`. */
export async function listObjects(stack: Stack, kinds: string, options: ListOptions): Promise<View[]> {
  const namespace = options.allNamespaces ? undefined : (options.namespace ?? DEFAULT_NAMESPACE);
  const query = { namespace, labelSelector: options.selector };
  const kindNames = kinds === "all" ? ["fleet", "gss", "gs"] : kinds.split(",");
  const paths = kindNames.map((name) => VIEW_KINDS[kindNamed(name)].plural);
  const lists = await Promise.all(paths.map((path) => requestJson<{ items: View[] }>(stack, path, { query })));
  return lists.flatMap(({ items }) => items);
}

function tablesByKind(views: View[], { output, allNamespaces }: GetOptions): string {
  const layout = { nowMs: Date.now(), wide: output === "wide", showNamespace: allNamespaces };
  const tables: string[] = [];
  for (const kind of new Set(views.map((view) => view.kind))) {
    const viewsOfKind = views.filter((view) => view.kind === kind);
    tables.push(viewTable(viewsOfKind, layout));
  }
  return tables.join("\n\n");
}

export async function get(words: string[], options: GetOptions): Promise<void> {
  const { output, allNamespaces, selector, namespace = DEFAULT_NAMESPACE } = options;
  const targets = parseTargets(words, namespace);
  if (targets.length > 0 && (allNamespaces || selector !== undefined)) {
    throw new UserError("give either a name, or -A and -l");
  }
  const stack = await findStack(options);
  const views = targets.length === 0 ? await listObjects(stack, words[0] ?? "", options) : [];
  for (const target of targets) views.push(await getObject(stack, target));

  if (output === "json" || output === "yaml") {
    await printData(targets.length === 1 ? views[0] : listOf(views), output);
  } else if (views.length === 0) {
    note(allNamespaces ? "No resources found." : `No resources found in namespace ${namespace}.`);
  } else if (output === "name") {
    const names = views.map(({ kind, metadata }) => qualifiedName({ kind: kindNamed(kind), name: metadata.name }));
    await print(names.join("\n"));
  } else {
    await print(tablesByKind(views, options));
  }
}
