import { DEFAULT_NAMESPACE } from "../../../../shared/agones/names.ts";
import { parseSelector } from "../../../../shared/agones/selectors.ts";
import { type MatchFilter, parseOutcome } from "../../../../shared/domain/match-filter.ts";
import { MAX_PAGE_MATCHES, type MatchPage, type MatchView } from "../../../../shared/domain/match-view.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { isoTimeOf, parsePeriod } from "../../../../shared/support/time.ts";
import { requestJson } from "../client.ts";
import { findStack, type GlobalOptions } from "../endpoints.ts";
import { type ColumnFormat, type DataFormat, parseFormat } from "../formats/format.ts";
import { type MatchPages, matchTable, printMatchesAsJson, printMatchesAsYaml } from "../match-output.ts";
import { note, print, table } from "../output.ts";

interface MatchOptions extends GlobalOptions {
  allNamespaces?: boolean;
  selector?: string;
  fleet?: string;
  node?: string;
  outcome?: string;
  since?: string;
  until?: string;
  limit?: number;
  file?: string;
  output?: string;
  /** False with `--no-headers`. */
  headers: boolean;
}

const TABLE_LIMIT = 100;
/** Where the index has a gap, the api folds the log before it answers. */
const FOLD_WITHIN_MS = 600_000;

/** Reads `matches`, `matches SERVER` or `match/SERVER`. */
function parseServer(words: string[]): string | undefined {
  const [, server, ...others] = words.flatMap((word) => word.split("/"));
  if (server === "" || others.length > 0) throw new UserError("get matches takes the name of one game server, or none");
  return server;
}

/** Times are resolved here, so that they are in the user's zone. */
function filterOf(words: string[], options: MatchOptions): MatchFilter {
  const { allNamespaces, namespace = DEFAULT_NAMESPACE, selector = "", fleet, node, outcome } = options;
  if (fleet === "" || node === "") throw new UserError(`--${fleet === "" ? "fleet" : "node"} needs a name`);
  return {
    namespace: allNamespaces ? undefined : namespace,
    server: parseServer(words),
    fleet,
    node,
    outcome: outcome === undefined ? undefined : parseOutcome(outcome),
    selector: parseSelector(selector),
    ...parsePeriod(options, Date.now()),
  };
}

async function* pagesOfStack(filter: MatchFilter, limit: number, options: MatchOptions): MatchPages {
  const stack = await findStack(options);
  const { selector: _selector, sinceMs, untilMs, ...fields } = filter;
  const conditions = {
    ...fields,
    labelSelector: options.selector,
    since: isoTimeOf(sinceMs),
    until: isoTimeOf(untilMs),
  };
  let left = limit;
  let cursor: string | undefined;
  do {
    const query = { ...conditions, limit: Math.min(left, MAX_PAGE_MATCHES), continue: cursor };
    const page = await requestJson<MatchPage>(stack, "matches", { query, extraTimeoutMs: FOLD_WITHIN_MS });
    if (page.items.length > 0) yield page.items;
    left -= page.items.length;
    cursor = page.continue;
  } while (cursor !== undefined && left > 0);
}

async function* pagesOfArchive(filter: MatchFilter, limit: number, options: MatchOptions): MatchPages {
  const { openRecording } = await import("../recordings.ts");
  const { matchesIn } = await import("../../replay/matches.ts");
  const matches = await matchesIn(await openRecording(options.file, options), filter, limit);
  for (let start = 0; start < matches.length; start += MAX_PAGE_MATCHES) {
    yield matches.slice(start, start + MAX_PAGE_MATCHES);
  }
}

async function printInFormat(pages: MatchPages, format: DataFormat | ColumnFormat, headers: boolean): Promise<void> {
  const items: MatchView[] = [];
  for await (const page of pages) items.push(...page);
  if ("printValue" in format) return format.printValue({ items });
  const rows = [...(headers ? [format.headings] : []), ...items.map(format.cellsOf)];
  if (rows.length > 0) await print(table(rows));
}

export async function getMatches(words: string[], options: MatchOptions): Promise<void> {
  const { output, file, allNamespaces, headers } = options;
  const filter = filterOf(words, options);
  const isTable = output === undefined || output === "wide";
  const limit = (options.limit ?? (isTable ? TABLE_LIMIT : 0)) || Infinity;
  // A table asks for one more, to tell whether it is complete.
  const pages = (file === undefined ? pagesOfStack : pagesOfArchive)(filter, isTable ? limit + 1 : limit, options);
  if (output === "json") return printMatchesAsJson(pages);
  if (output === "yaml") return printMatchesAsYaml(pages);
  const format = await parseFormat(output);
  if (format) return printInFormat(pages, format, headers);

  const rows: MatchView[] = [];
  let count = 0;
  for await (const page of pages) {
    count += page.length;
    if (isTable) rows.push(...page);
    else await print(page.map(({ server }) => `match/${server}`).join("\n"));
  }
  if (count === 0) note(allNamespaces ? "No matches found." : `No matches found in namespace ${filter.namespace}.`);
  else if (isTable) {
    const text = matchTable(rows.slice(0, limit), { wide: output === "wide", showNamespace: allNamespaces });
    await print(headers ? text : text.slice(text.indexOf("\n") + 1));
  }
  if (count > limit) note(`There are more than these ${limit}. Narrow the search, or raise --limit; 0 shows all.`);
}
