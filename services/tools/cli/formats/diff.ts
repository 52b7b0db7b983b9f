import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import type { View } from "../../../../shared/domain/views.ts";
import { toYaml } from "../output.ts";
import { withSortedKeys } from "./values.ts";

/** The work grows with the square of this. Beyond it, all old lines are shown as removed and all new ones as added. */
const MAX_CHANGED_LINES = 2_000;

/** Only what a manifest can set is compared. */
async function comparedText(view: View | null): Promise<string> {
  if (!view) return "";
  const { apiVersion, kind, spec } = view;
  const metadata = Object.entries(view.metadata).filter(([key]) => /^(name|namespace|labels|annotations)$/.test(key));
  return `${await toYaml(withSortedKeys({ apiVersion, kind, metadata: Object.fromEntries(metadata), spec }))}\n`;
}

function wholePatch(name: string, before: string, after: string): string {
  const marked = (mark: string, text: string) =>
    text
      .split("\n")
      .slice(0, -1)
      .map((line) => mark + line);
  const range = (lines: string[]) => `${Math.min(1, lines.length)},${lines.length}`;
  const removed = marked("-", before);
  const added = marked("+", after);
  const header = [`--- LIVE/${name}`, `+++ MERGED/${name}`, `@@ -${range(removed)} +${range(added)} @@`];
  return [...header, ...removed, ...added, ""].join("\n");
}

/** A unified diff without its last line break, or nothing if the two are the same. `live` is null for a new object. */
export async function diffObjects(live: View | null, merged: View): Promise<string> {
  const before = await comparedText(live);
  const after = await comparedText(merged);
  if (before === after) return "";
  const { apiVersion, kind, metadata } = merged;
  const name = [
    apiVersion.replace("/", "."),
    kind,
    "namespace" in metadata ? metadata.namespace : "",
    metadata.name,
  ].join(".");
  const options = { context: 3, maxEditLength: MAX_CHANGED_LINES, headerOptions: FILE_HEADERS_ONLY };
  const patch = createTwoFilesPatch(`LIVE/${name}`, `MERGED/${name}`, before, after, undefined, undefined, options);
  return `diff -u -N LIVE/${name} MERGED/${name}\n${patch ?? wholePatch(name, before, after)}`.slice(0, -1);
}
