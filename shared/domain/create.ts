// The rule for creating objects. It is `apply`, except that it leaves alone what exists.
import type { Manifest } from "../agones/check-manifest.ts";
import { type ApplyRefusal, type ApplyResult, applyManifests, KINDS, refusalOf } from "./apply.ts";
import type { EntityKey } from "./keys.ts";
import type { Rule } from "./rule.ts";
import type { StateView } from "./state.ts";

export const ALREADY_EXISTS = "already exists";

function takenNames(state: StateView, manifests: Manifest[]): ApplyRefusal[] {
  const given = new Set<EntityKey>();
  const refusals: ApplyRefusal[] = [];
  for (const manifest of manifests) {
    const { kind, namespace, name } = manifest;
    if (name === undefined) continue;
    const key = KINDS[kind].keyOf(namespace, name);
    const refuse = (message: string) =>
      refusals.push(refusalOf({ kind, namespace, name }, manifest, { path: "metadata.name", message }));
    if (state.get(KINDS[kind].table, key)) refuse(ALREADY_EXISTS);
    else if (given.has(key)) refuse("is given twice");
    given.add(key);
  }
  return refusals;
}

/** Of two callers who create one name, the second's commit is void, and is refused when it is decided again. */
export const createManifests: Rule<Manifest[], ApplyResult> = {
  name: "create",
  version: 1,
  decide(state, manifests, context) {
    const refusals = takenNames(state, manifests);
    if (refusals.length > 0) return { events: [], result: { applied: [], refusals } };
    return applyManifests.decide(state, manifests, context);
  },
};
