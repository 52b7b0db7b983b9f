// A target is the object that a command is about. This reads it from arguments, and names it in URLs and in output.
import { DEFAULT_NAMESPACE } from "../../../shared/agones/names.ts";
import { kindNamed, type ResourceTarget, VIEW_KINDS } from "../../../shared/domain/view-kinds.ts";
import { UserError } from "../../../shared/support/errors.ts";

function targetOf(kind: string, name: string, namespace: string): ResourceTarget {
  // In a URL, "." and ".." would change the path instead of naming an object.
  if (name === "" || name === "." || name === "..") throw new UserError(`"${name}" is not the name of a ${kind}`);
  return { kind: kindNamed(kind), namespace, name };
}

/** Reads `KIND/NAME`, or an entity's key, which is `KIND/NAMESPACE/NAME`. */
function parseSlashed(word: string, namespace: string): ResourceTarget {
  const [kind = "", second, third, ...extra] = word.split("/");
  if (second === undefined || extra.length > 0) throw new UserError(`"${word}" is not of the form KIND/NAME`);
  return third === undefined ? targetOf(kind, second, namespace) : targetOf(kind, third, second);
}

/** Reads `KIND NAME…` or `KIND/NAME…`. */
export function parseTargets(words: readonly string[], namespace = DEFAULT_NAMESPACE): ResourceTarget[] {
  const [first = "", ...names] = words;
  if (first.includes("/")) return words.map((word) => parseSlashed(word, namespace));
  return names.map((name) => targetOf(first, name, namespace));
}

/** The api's path for one object. Its namespace goes in the query. */
export const apiPathOf = ({ kind, name }: Pick<ResourceTarget, "kind" | "name">): string =>
  `${VIEW_KINDS[kind].plural}/${encodeURIComponent(name)}`;

/** The name as kubectl prints it, such as `fleet.agones.dev/arena`. */
export const qualifiedName = ({ kind, name }: Pick<ResourceTarget, "kind" | "name">): string =>
  `${VIEW_KINDS[kind].qualified}/${name}`;
