// Prints matches. JSON, YAML and names are printed a page at a time, since a list can be larger than memory.
import type { MatchView } from "../../../shared/domain/match-view.ts";
import { print, printData, table } from "./output.ts";

export type MatchPages = AsyncIterable<MatchView[]>;

/** Labels that say no more than the other columns do. */
const isOwnLabel = (key: string): boolean => key === "agones.dev/fleet" || key === "agones.dev/gameserverset";
const MAX_LABELS_LENGTH = 60;

const twoDigits = (value: number): string => String(value).padStart(2, "0");

/** In this machine's zone, and in a form that `--since` takes. */
function formatTime(iso: string): string {
  const time = new Date(iso);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
}

function formatLength(lengthSeconds: number): string {
  const seconds = Math.floor(lengthSeconds);
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${seconds}s`;
  if (minutes < 60) return `${minutes}m${twoDigits(seconds % 60)}s`;
  return `${Math.floor(minutes / 60)}h${twoDigits(minutes % 60)}m`;
}

function formatLabels({ labels }: MatchView, wide: boolean): string {
  const shown = Object.entries(labels).filter(([key]) => wide || !isOwnLabel(key));
  const text = shown.map(([key, value]) => `${key}=${value}`).join(",");
  return wide || text.length <= MAX_LABELS_LENGTH ? text : `${text.slice(0, MAX_LABELS_LENGTH)}…`;
}

export function matchTable(matches: MatchView[], { wide = false, showNamespace = false }): string {
  const rows = matches.map((match) => ({
    ...(showNamespace && { NAMESPACE: match.namespace }),
    SERVER: match.server,
    OUTCOME: match.outcome,
    REASON: match.reason,
    STARTED: formatTime(match.started),
    ...(wide && { ENDED: match.ended && formatTime(match.ended) }),
    LENGTH: formatLength(match.lengthSeconds),
    FLEET: match.fleet,
    ...(wide && { REVISION: match.revision }),
    NODE: match.node,
    LABELS: formatLabels(match, wide),
  }));
  return table([Object.keys(rows[0] ?? {}), ...rows.map(Object.values)]);
}

/** The pages must not be empty. */
export async function printMatchesAsJson(pages: MatchPages): Promise<void> {
  // Each item is held back until it is known whether a comma follows it.
  let held: string | undefined;
  for await (const page of pages) {
    const items = page.map((match) => `    ${JSON.stringify(match, null, 2).replaceAll("\n", "\n    ")}`);
    const opening = held === undefined ? '{\n  "items": [' : `${held},`;
    held = items.pop();
    await print([opening, ...items.map((item) => `${item},`)].join("\n"));
  }
  if (held === undefined) await printData({ items: [] }, "json");
  else await print(`${held}\n  ]\n}`);
}

/** The pages must not be empty. */
export async function printMatchesAsYaml(pages: MatchPages): Promise<void> {
  let isEmpty = true;
  for await (const page of pages) {
    if (isEmpty) await print("items:");
    isEmpty = false;
    await printData(page, "yaml");
  }
  if (isEmpty) await printData({ items: [] }, "yaml");
}
