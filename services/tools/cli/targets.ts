import { DEFAULT_NAMESPACE } from "../../../shared/agones/names.ts";
import { kindNamed, type Target, VIEW_KINDS } from "../../../shared/domain/view-kinds.ts";
import { UserError } from "../../../shared/support/errors.ts";

function targetFor(kind: string, name: string | undefined, namespace: string): Target {
  // A URL would take the last two for a step in its path.
  if (!name || name === "." || name === "..") throw new UserError(`"${name ?? ""}" is not the name of a ${kind}`);
  return { kind: kindNamed(kind), namespace, name };
}

/** Reads `KIND NAME…` or `KIND/NAME…`. An entity's key, `KIND/NAMESPACE/NAME`, works too. */
export function parseTargets(words: readonly string[], namespace = DEFAULT_NAMESPACE): Target[] {
  const [first = "", ...names] = words;
  if (!first.includes("/")) return names.map((name) => targetFor(first, name, namespace));
  return words.map((word) => {
    const [kind = "", ...rest] = word.split("/");
    if (rest.length < 1 || rest.length > 2) throw new UserError(`"${word}" is not of the form KIND/NAME`);
    const name = rest.pop();
    return targetFor(kind, name, rest[0] ?? namespace);
  });
}

/** The api's path for one object, and the query that goes with it. */
export const locate = ({ kind, namespace, name }: Target) => ({
  path: `${VIEW_KINDS[kind].plural}/${encodeURIComponent(name)}`,
  query: { namespace },
});

export const titleOf = ({ kind, name }: Pick<Target, "kind" | "name">): string =>
  `${VIEW_KINDS[kind].qualified}/${name}`;
