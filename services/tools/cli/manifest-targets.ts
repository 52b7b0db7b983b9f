// The objects that manifests name. It is a file of its own because the schemas of manifests are slow to load.
import { readManifests } from "../../../shared/agones/manifest.ts";
import { kindNamed, type ResourceTarget } from "../../../shared/domain/view-kinds.ts";
import { UserError } from "../../../shared/support/errors.ts";
import { noteSkipped } from "./commands/apply.ts";
import { readUserFiles } from "./files.ts";

export async function targetsInFiles(
  paths: string[],
  defaultNamespace: string | undefined,
  verb: string,
): Promise<ResourceTarget[]> {
  const files = await readUserFiles(paths);
  const manifests = files.flatMap(({ bytes, fileName }) =>
    readManifests(bytes, {
      fileName,
      namespace: defaultNamespace,
      maxListItems: Infinity,
      onSkipped: (object) => noteSkipped(object, fileName),
    }),
  );
  return manifests.map(({ kind, namespace, name }) => {
    if (!name) throw new UserError(`a ${kind} with generateName does not say which to ${verb}; give its name`);
    return { kind: kindNamed(kind), namespace, name };
  });
}
