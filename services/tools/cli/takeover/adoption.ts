// The take-over's own rule, run on a state that is thrown away.
import { State } from "../../../../shared/domain/state.ts";
import { decide } from "../../../../shared/log/decide.ts";
import { foldRecord } from "../../../../shared/log/fold.ts";
import type { Sighting } from "../../../kube-resources/rules/import.ts";
import { syncedKind } from "../../../kube-resources/rules/kinds.ts";
import { takeOverObject } from "../../../kube-resources/rules/take-over.ts";

/** A set must be in before its servers, and they before their fleet. */
const ORDER = ["gss", "gs", "fleet", "fas", "gsap"];
const rankOf = ({ key }: Sighting): number => ORDER.indexOf(syncedKind(key));

export function rehearseAdoption(objects: Sighting[]) {
  const state = new State("rehearsal");
  const notAdopted: { object: string; cause: string }[] = [];
  for (const sighting of objects.toSorted((a, b) => rankOf(a) - rankOf(b))) {
    const position = state.position + 1;
    const id = sighting.key;
    const { commit, result } = decide(state, takeOverObject, { ...sighting, version: null }, { id, by: "cli", now: 0 });
    if (result) notAdopted.push({ object: sighting.key, cause: result });
    if (commit)
      foldRecord(state, { format: state.level, log: state.logId, id, position, timeMs: 0, commits: [commit] });
  }
  return { state, notAdopted };
}
