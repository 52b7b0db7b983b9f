import { DEFAULT_NAMESPACE } from "../../../../shared/agones/names.ts";
import { kindNamed, listOf, VIEW_KINDS } from "../../../../shared/domain/view-kinds.ts";
import type { View } from "../../../../shared/domain/views.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { requestJson } from "../client.ts";
import { findStack, type GlobalOptions, type Stack } from "../endpoints.ts";
import { note, print, printData } from "../output.ts";
import { viewTable } from "../tables.ts";
import { locate, parseTargets, titleOf } from "../targets.ts";

export interface ListOptions extends GlobalOptions {
  allNamespaces?: boolean;
  selector?: string;
}

export interface GetOptions extends ListOptions {
  output?: "json" | "yaml" | "wide" | "name";
}

/** `kinds` is one kind, several with commas between, or `all`. */
export async function list(stack: Stack, kinds: string, options: ListOptions): Promise<View[]> {
  const namespace = options.allNamespaces ? undefined : (options.namespace ?? DEFAULT_NAMESPACE);
  const query = { namespace, labelSelector: options.selector };
  const paths = (kinds === "all" ? "fleet,gss,gs" : kinds).split(",").map((kind) => VIEW_KINDS[kindNamed(kind)].plural);
  const lists = await Promise.all(paths.map((path) => requestJson<{ items: View[] }>(stack, path, { query })));
  return lists.flatMap(({ items }) => items);
}

export async function get(words: string[], options: GetOptions): Promise<void> {
  const { output, allNamespaces, selector, namespace = DEFAULT_NAMESPACE } = options;
  const targets = parseTargets(words, namespace);
  if (targets.length > 0 && (allNamespaces || selector !== undefined)) {
    throw new UserError("give either a name, or -A and -l");
  }
  const stack = await findStack(options);
  const views = targets.length === 0 ? await list(stack, words[0] ?? "", options) : [];
  for (const { path, query } of targets.map(locate)) views.push(await requestJson<View>(stack, path, { query }));

  if (output === "json" || output === "yaml") return printData(targets.length === 1 ? views[0] : listOf(views), output);
  if (views.length === 0) return note(`No resources found${allNamespaces ? "" : ` in namespace ${namespace}`}.`);
  if (output === "name") {
    return print(views.map(({ kind, metadata }) => titleOf({ kind: kindNamed(kind), name: metadata.name })).join("\n"));
  }
  const layout = { nowMs: Date.now(), wide: output === "wide", namespaces: allNamespaces };
  const ofKind = (kind: string) => views.filter((view) => view.kind === kind);
  const kinds = [...new Set(views.map(({ kind }) => kind))];
  await print(kinds.map((kind) => viewTable(ofKind(kind), layout)).join("\n\n"));
}
