import { parseDocuments } from "../support/documents.ts";
import { UserError } from "../support/errors.ts";
import { isRecord } from "../support/json.ts";
import { quote, spellInvisible } from "../support/quote.ts";
import { type Checked, checkManifest, type Manifest } from "./check-manifest.ts";
import { withoutAssignedValues } from "./exported.ts";
import { type Cause, checkNamespace, describeCause, describeSource, invalid } from "./metadata.ts";
import { API_VERSION } from "./schemas.ts";
import { MAX_CAUSES } from "./structure.ts";

export { checkManifest, type Manifest } from "./check-manifest.ts";
export type { ManifestKind } from "./schemas.ts";

export const MAX_MANIFESTS = 2000;

export interface Problem extends Cause {
  file: string;
  document: number;
}

export class ManifestError extends UserError {
  readonly problems: Problem[];

  constructor(problems: Problem[]) {
    const lines = problems.map((problem) => `${describeSource(problem)}: ${describeCause(problem)}`);
    if (problems.length >= MAX_CAUSES) lines.push(`stopped after ${MAX_CAUSES} problems`);
    super(lines.join("\n"));
    this.problems = problems;
  }
}

/** Each object of a document, with the path that leads to it. */
function* objectsOf(value: unknown, prefix = ""): Generator<{ value: unknown; prefix: string }> {
  const kind = isRecord(value) && typeof value.kind === "string" ? value.kind : "";
  const isList = isRecord(value) && kind.endsWith("List") && (value.items === null || Array.isArray(value.items));
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* objectsOf(item, `${prefix}[${index}]`);
  } else if (isList) {
    // The items of a typed list need not repeat their kind.
    const implied =
      kind === "List" ? {} : { apiVersion: value.apiVersion ?? API_VERSION, kind: kind.slice(0, -"List".length) };
    for (const [index, item] of ((value.items ?? []) as unknown[]).entries()) {
      yield* objectsOf(isRecord(item) ? { ...implied, ...item } : item, joined(prefix, `items[${index}]`));
    }
  } else yield { value, prefix };
}

const joined = (prefix: string, path: string): string => (prefix && path ? `${prefix}.${path}` : prefix + path);

function checkObject(value: unknown, namespace: string | undefined): Checked {
  if (isRecord(value) && value.kind === "List") return { causes: [invalid("items", "a List needs a list of items")] };
  const checked = checkManifest(withoutAssignedValues(value), namespace);
  const written = isRecord(value) && isRecord(value.metadata) ? value.metadata.namespace : undefined;
  if (!namespace || typeof written !== "string" || !written || written === namespace) return checked;
  const message = `${quote(written)} differs from the namespace asked for, ${quote(namespace)}`;
  return { causes: [invalid("metadata.namespace", message), ...checked.causes] };
}

/**
 * Every object of a file, or a ManifestError with the faults of them all; a file that cannot be parsed gives a plain
 * UserError. `namespace` acts as kubectl's `-n`: it fills in a missing namespace and contradicts a different one.
 */
export function readManifests(bytes: Uint8Array, options: { fileName: string; namespace?: string }): Manifest[] {
  const [file, namespace] = [options.fileName, options.namespace || undefined];
  const [badNamespace] = namespace ? checkNamespace(namespace, "namespace") : [];
  if (badNamespace) throw new UserError(describeCause(badNamespace));
  const documents = parseDocuments(bytes, file);
  if (documents.length === 0) throw new UserError(`${spellInvisible(file)}: there are no objects in the file`);
  const manifests: Manifest[] = [];
  const problems: Problem[] = [];
  for (const { number: document, value: root } of documents) {
    for (const { value, prefix } of objectsOf(root)) {
      if (manifests.length === MAX_MANIFESTS) {
        throw new UserError(`${spellInvisible(file)}: more than ${MAX_MANIFESTS} objects; split the file`);
      }
      const { manifest, causes } = checkObject(value, namespace);
      if (manifest) manifests.push({ ...manifest, source: { file, document } });
      for (const cause of causes) problems.push({ file, document, ...cause, path: joined(prefix, cause.path) });
      if (problems.length >= MAX_CAUSES) throw new ManifestError(problems.slice(0, MAX_CAUSES));
    }
  }
  if (problems.length > 0) throw new ManifestError(problems);
  return manifests;
}
