import { keyOfTarget, listOf, notFoundMessage } from "../../../../shared/domain/view-kinds.ts";
import type { View } from "../../../../shared/domain/views.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import type { WatchEvent } from "../../../api/watch.ts";
import { findStack } from "../endpoints.ts";
import { type ColumnFormat, type DataFormat, parseFormat } from "../formats/format.ts";
import { GrowingTable, note, print, table } from "../output.ts";
import {
  findObjects,
  noResourcesMessage,
  parseSelection,
  type Selection,
  type SelectionOptions,
  targetOfView,
  throwIfAny,
} from "../selection.ts";
import { type TableOptions, viewRows } from "../tables.ts";
import { qualifiedName } from "../targets.ts";
import { scopeOf, type WatchScope, watchObjects } from "../watch.ts";

interface GetOptions extends SelectionOptions {
  output?: string;
  /** False with `--no-headers`. */
  headers: boolean;
  showLabels?: boolean;
  labelColumns?: string[];
  sortBy?: string;
  ignoreNotFound?: boolean;
  watch?: boolean;
  watchOnly?: boolean;
  outputWatchEvents?: boolean;
}

type Format = DataFormat | ColumnFormat | undefined;
type Change = Extract<WatchEvent, { object: View }>;

const nameOf = (view: View): string => qualifiedName(targetOfView(view));

/** The headings, and then a row for each object. */
function rowsOf(views: View[], format: ColumnFormat | undefined, options: GetOptions): unknown[][] {
  if (format) return [format.headings, ...views.map(format.cellsOf)];
  const { output, allNamespaces, showLabels, labelColumns = [], watch, watchOnly } = options;
  const layout: TableOptions = {
    nowMs: Date.now(),
    wide: output === "wide",
    showNamespace: allNamespaces,
    showLabels,
    labelColumns: labelColumns.flatMap((keys) => keys.split(",")),
    isWatch: watch || watchOnly,
  };
  return viewRows(views, layout);
}

function tablesOf(views: View[], format: ColumnFormat | undefined, options: GetOptions): string {
  const kinds = [...new Set(views.map(({ kind }) => kind))];
  const groups = format ? [views] : kinds.map((kind) => views.filter((view) => view.kind === kind));
  const tables = groups.map((group) => table(rowsOf(group, format, options).slice(options.headers ? 0 : 1)));
  return tables.join(options.headers ? "\n\n" : "\n");
}

async function printOnce(selection: Selection, format: Format, options: GetOptions): Promise<void> {
  const { output, sortBy, ignoreNotFound } = options;
  const { views: found, missing } = await findObjects(await findStack(options), selection);
  const views = sortBy ? (await import("../formats/columns.ts")).sortedBy(found, sortBy) : found;
  const isOne = "targets" in selection && selection.targets.length === 1;
  if (views.length === 0 && (missing.length > 0 || ignoreNotFound)) {
    // Nothing is printed, not even an empty list.
  } else if (format && "printValue" in format) await format.printValue(isOne ? views[0] : listOf(views));
  else if (views.length === 0) note(noResourcesMessage(options));
  else await print(output === "name" ? views.map(nameOf).join("\n") : tablesOf(views, format, options));
  if (!ignoreNotFound) throwIfAny(missing);
}

function watchScopeOf(selection: Selection): WatchScope {
  const kinds = "targets" in selection ? selection.targets.map(({ kind }) => kind) : selection.kinds;
  const [kind] = kinds;
  if (!kind || kinds.some((other) => other !== kind)) throw new UserError("only one kind can be watched at a time");
  if (!("targets" in selection))
    return { kind, namespace: selection.namespace, labelSelector: selection.labelSelector };
  const [first, ...others] = selection.targets;
  return first ? scopeOf([first, ...others]) : { kind };
}

function changePrinter(format: Format, options: GetOptions): (changes: Change[]) => Promise<void> {
  const { output, outputWatchEvents, headers } = options;
  const growing = new GrowingTable();
  let hasPrinted = false;
  async function printOne({ type, object }: Change, dataFormat: DataFormat): Promise<void> {
    if (output === "yaml" && hasPrinted) await print("---");
    hasPrinted = true;
    await dataFormat.printValue(outputWatchEvents ? { type, object } : object);
  }
  return async (changes) => {
    if (changes.length === 0) return;
    if (format && "printValue" in format) {
      for (const change of changes) await printOne(change, format);
      return;
    }
    const views = changes.map(({ object }) => object);
    if (output === "name") return print(views.map(nameOf).join("\n"));
    const types = ["EVENT", ...changes.map(({ type }) => type)];
    const rows = rowsOf(views, format, options).map((row, index) => (outputWatchEvents ? [types[index], ...row] : row));
    await print(growing.format(rows.slice(headers && !hasPrinted ? 0 : 1)));
    hasPrinted = true;
  };
}

async function printChanges(selection: Selection, format: Format, options: GetOptions): Promise<void> {
  const printAll = changePrinter(format, options);
  const named = "targets" in selection ? new Map(selection.targets.map((one) => [keyOfTarget(one), one])) : undefined;
  /** The objects that were there at the start are printed together, so that their columns line up. */
  let first: Change[] | undefined = [];
  for await (const event of watchObjects(options, watchScopeOf(selection))) {
    if (event.type !== "SYNCED") {
      if (named && !named.has(keyOfTarget(targetOfView(event.object)))) continue;
      if (first) first.push(event);
      else await printAll([event]);
    } else if (first) {
      const found = new Set(first.map(({ object }) => keyOfTarget(targetOfView(object))));
      const missing = [...(named ?? [])].filter(([key]) => !found.has(key));
      if (!options.ignoreNotFound) throwIfAny(missing.map(([, target]) => notFoundMessage(target)));
      if (!options.watchOnly) await printAll(first);
      first = undefined;
    }
  }
}

export async function get(words: string[], options: GetOptions): Promise<void> {
  const { output, showLabels, watch, watchOnly, outputWatchEvents, sortBy } = options;
  const watches = watch || watchOnly;
  if (showLabels && output && output !== "wide")
    throw new UserError("--show-labels works only with a table, or -o wide");
  if (outputWatchEvents && !watches)
    throw new UserError("--output-watch-events works only with --watch or --watch-only");
  if (sortBy && watches) note("Warning: --sort-by is ignored in a watch");
  const format = await parseFormat(output);
  const selection = await parseSelection(words, options, { verb: "get", kindAloneIsAll: true });
  await (watches ? printChanges : printOnce)(selection, format, options);
}
