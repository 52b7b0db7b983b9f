// Reads a file of manifests, which may hold several documents and lists, and checks every object in it.
import { parseDocuments } from "../support/documents.ts";
import { UserError } from "../support/errors.ts";
import { isRecord } from "../support/json.ts";
import { escapeInvisible, quote } from "../support/quote.ts";
import { withoutAssignedValues } from "./assigned-values.ts";
import { checkManifest, type Manifest, type ManifestCheck } from "./check-manifest.ts";
import { API_VERSION, RESOURCE_SCHEMAS } from "./manifest-schemas.ts";
import { type Cause, checkNamespace, describeCause, describeSource, invalid } from "./metadata.ts";
import { MAX_CAUSES } from "./structure.ts";

export { checkManifest, type Manifest } from "./check-manifest.ts";

export const MAX_MANIFESTS = 2000;

export interface ManifestProblem extends Cause {
  file: string;
  document: number;
}

export class ManifestError extends UserError {
  readonly problems: ManifestProblem[];

  constructor(problems: ManifestProblem[]) {
    const lines = problems.map((problem) => `${describeSource(problem)}: ${describeCause(problem)}`);
    if (problems.length >= MAX_CAUSES) lines.push(`stopped after ${MAX_CAUSES} problems`);
    super(lines.join("\n"));
    this.problems = problems;
  }
}

function isListObject(value: unknown): value is { apiVersion?: unknown; kind: string; items: unknown[] | null } {
  if (!isRecord(value) || typeof value.kind !== "string") return false;
  return value.kind.endsWith("List") && (value.items === null || Array.isArray(value.items));
}

/** Each object of a document, with the path that leads to it. */
function* objectsOf(value: unknown, prefix = ""): Generator<{ value: unknown; prefix: string }> {
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* objectsOf(item, `${prefix}[${index}]`);
  } else if (isListObject(value)) {
    // The items of a typed list, such as a FleetList, need not repeat their kind.
    const itemKind = value.kind.slice(0, -"List".length);
    const implied = itemKind ? { apiVersion: value.apiVersion ?? API_VERSION, kind: itemKind } : {};
    for (const [index, item] of (value.items ?? []).entries()) {
      yield* objectsOf(isRecord(item) ? { ...implied, ...item } : item, joinPaths(prefix, `items[${index}]`));
    }
  } else {
    yield { value, prefix };
  }
}

const joinPaths = (prefix: string, path: string): string => (prefix && path ? `${prefix}.${path}` : prefix + path);

function checkObject(value: unknown, namespace: string | undefined, maxListItems: number | undefined): ManifestCheck {
  if (isRecord(value) && value.kind === "List") return { causes: [invalid("items", "a List needs a list of items")] };
  const checked = checkManifest(withoutAssignedValues(value), namespace, maxListItems);
  const writtenNamespace = isRecord(value) && isRecord(value.metadata) ? value.metadata.namespace : undefined;
  if (!namespace || typeof writtenNamespace !== "string" || !writtenNamespace || writtenNamespace === namespace)
    return checked;
  const message = `${quote(writtenNamespace)} differs from the namespace asked for, ${quote(namespace)}`;
  return { causes: [invalid("metadata.namespace", message), ...checked.causes] };
}

/** An object of another API group, such as a Namespace or a ConfigMap. */
export interface SkippedObject {
  kind: string;
  name: string;
}

/** A misspelt apiVersion on one of our kinds is a fault, and so is a misspelt kind in one of our groups. */
function foreignObject(value: unknown): SkippedObject | undefined {
  if (!isRecord(value)) return undefined;
  const { apiVersion, kind, metadata } = value;
  if (typeof apiVersion !== "string" || typeof kind !== "string" || kind === "List") return undefined;
  if (/(^|\.)agones\.dev\//.test(apiVersion) || Object.hasOwn(RESOURCE_SCHEMAS, kind)) return undefined;
  return { kind, name: isRecord(metadata) && typeof metadata.name === "string" ? metadata.name : "" };
}

/**
 * Every object of a file, or a ManifestError with the faults of them all; a file that cannot be parsed gives a plain
 * UserError. `namespace` acts as kubectl's `-n`: it fills in a missing namespace and contradicts a different one.
 * With `onSkipped`, objects that are not Agones's are passed to it. Without, they are faults.
 */
export function readManifests(
  bytes: Uint8Array,
  options: { fileName: string; namespace?: string; maxListItems?: number; onSkipped?(object: SkippedObject): void },
): Manifest[] {
  const file = options.fileName;
  const namespace = options.namespace || undefined;
  const [badNamespace] = namespace ? checkNamespace(namespace, "namespace") : [];
  if (badNamespace) throw new UserError(describeCause(badNamespace));
  const documents = parseDocuments(bytes, file);
  if (documents.length === 0) throw new UserError(`${escapeInvisible(file)}: there are no objects in the file`);
  const manifests: Manifest[] = [];
  const problems: ManifestProblem[] = [];
  let objectCount = 0;
  for (const { number: document, value: root } of documents) {
    for (const { value, prefix } of objectsOf(root)) {
      objectCount += 1;
      if (objectCount > MAX_MANIFESTS) {
        throw new UserError(`${escapeInvisible(file)}: more than ${MAX_MANIFESTS} objects; split the file`);
      }
      const foreign = options.onSkipped && foreignObject(value);
      if (foreign) {
        options.onSkipped?.(foreign);
        continue;
      }
      const { manifest, causes } = checkObject(value, namespace, options.maxListItems);
      if (manifest) manifests.push({ ...manifest, source: { file, document } });
      for (const cause of causes) problems.push({ file, document, ...cause, path: joinPaths(prefix, cause.path) });
      if (problems.length >= MAX_CAUSES) throw new ManifestError(problems.slice(0, MAX_CAUSES));
    }
  }
  if (problems.length > 0) throw new ManifestError(problems);
  return manifests;
}
