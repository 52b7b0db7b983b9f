// The file that `edit` hands to an editor, and what is read back from it.
import { keyOfTarget, listOf } from "../../../../shared/domain/view-kinds.ts";
import type { View } from "../../../../shared/domain/views.ts";
import { parseDocuments } from "../../../../shared/support/documents.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { isRecord, stringifyJson } from "../../../../shared/support/json.ts";
import { escapeControls, escapeControlsInLines, quote } from "../../../../shared/support/quote.ts";
import { getOwn, sameValue } from "../../../../shared/support/records.ts";
import type { EditableParts } from "../../../api/edit-checks.ts";
import { toYaml } from "../output.ts";
import { targetOfView } from "../selection.ts";
import { qualifiedName } from "../targets.ts";

type Fields = Record<string, unknown>;

export interface EditedObject {
  view: View;
  edited: EditableParts;
}

const INTRODUCTION = [
  "Edit the object below. Lines that begin with '#' are ignored, and an empty file cancels the edit.",
  "If the edit is refused, this file is opened again with the reasons.",
];

/** `faults` name lines as they are counted without the header, so they are moved down by its length. */
export function headerWith(faults: string[]): string {
  const reasons = faults.flatMap((fault) => fault.split("\n"));
  const lines = [...INTRODUCTION, ...(reasons.length > 0 ? ["", ...reasons] : []), ""];
  const moved = (line: string) => line.replace(/(?<=: line )\d+/, (number) => String(Number(number) + lines.length));
  return lines.map((line) => `${`# ${escapeControls(moved(line))}`.trimEnd()}\n`).join("");
}

/** Latin-1 keeps every byte as it is. An editor may have put a byte order mark first. */
export const withoutHeader = (file: Buffer): Buffer =>
  Buffer.from(file.toString("latin1").replace(/^(\xef\xbb\xbf)?(#[^\n]*(\n|$))*/, ""), "latin1");

export async function textToEdit(views: View[], format: "yaml" | "json"): Promise<Buffer> {
  const value = views.length === 1 ? views[0] : listOf(views);
  return Buffer.from(`${escapeControlsInLines(format === "json" ? stringifyJson(value, 2) : await toYaml(value))}\n`);
}

export function editableParts({ metadata, spec }: Fields): EditableParts {
  const { labels, annotations } = isRecord(metadata) ? metadata : ({} as Fields);
  return { labels, annotations, spec };
}

/** A field that cannot be edited may be removed, but a change to it would be lost without a word. */
function fixedFieldsChanged(view: View, { metadata, spec: _spec, ...others }: Fields): string[] {
  const { labels: _labels, annotations: _annotations, ...identity } = metadata as Fields;
  const changed = (before: Fields, after: Fields) =>
    Object.keys(after).filter((key) => !sameValue(getOwn(before, key), after[key]));
  return [...changed(view, others), ...changed(view.metadata, identity).map((key) => `metadata.${key}`)];
}

function originalOf(views: View[], { kind, metadata }: Fields): View {
  const { name, namespace } = isRecord(metadata) ? metadata : ({} as Fields);
  const view = views.find((one) => {
    const target = targetOfView(one);
    return one.kind === kind && target.name === name && (namespace ?? target.namespace) === target.namespace;
  });
  if (view) return view;
  throw new UserError(`${quote(`${kind}/${name}`)} is not being edited; a kind, name or namespace cannot be changed`);
}

/** Each object of the file, with the one that it was made from. It is empty only if the file holds no object. */
export function readEdits(views: View[], body: Buffer, fileName: string): EditedObject[] {
  const objects = parseDocuments(body, fileName).flatMap(({ value }) =>
    isRecord(value) && value.kind === "List" && Array.isArray(value.items) ? value.items : [value],
  );
  const seen = new Set<string>();
  return objects.map((object) => {
    if (!isRecord(object)) throw new UserError("expected a map with apiVersion, kind, metadata and spec");
    const view = originalOf(views, object);
    const target = targetOfView(view);
    if (seen.has(keyOfTarget(target))) throw new UserError(`${qualifiedName(target)} is given twice`);
    seen.add(keyOfTarget(target));
    const fixed = fixedFieldsChanged(view, object).join(", ");
    if (!fixed) return { view, edited: editableParts(object) };
    throw new UserError(`${qualifiedName(target)}: ${fixed} cannot be changed; only labels, annotations and spec can`);
  });
}
