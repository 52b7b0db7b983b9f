// The rule that gives a fleet the template of an earlier revision, and leaves the rest of its spec alone.
import { PAUSED_ANNOTATION } from "../agones/names.ts";
import { isPausedIn } from "../agones/rollout-annotations.ts";
import { whyRolloutIsClosed } from "./control-rollout.ts";
import type { Fleet, Revision } from "./entities.ts";
import type { EntityKey } from "./keys.ts";
import { currentRevisionOf, revisionOf, splitOf, stableRevisionOf } from "./rollout.ts";
import type { Decision, Rule } from "./rule.ts";

export type UndoResult =
  /** With `needsKubectl` nothing is logged, since the fleet's Kubernetes object would put the template back. */
  | { is: "done" | "unchanged" | "needsKubectl"; revision: Revision }
  | { is: "notFound" }
  | { is: "refused"; message: string };

export function describeMissingRevision({ rollout }: Fleet, number: number): string {
  const kept = rollout?.revisions.map((revision) => revision.number).join(", ") ?? "none";
  return `unable to find revision ${number} in its history, which has ${kept}`;
}

/** The one that served before, which passes over rejected canaries. As in kubectl, a second undo takes the first back. */
function defaultRevisionOf(fleet: Fleet): Revision | undefined {
  const isAfterUndo = currentRevisionOf(fleet)?.isRollback && !splitOf(fleet);
  const stable = isAfterUndo ? undefined : stableRevisionOf(fleet);
  return stable ?? fleet.rollout?.revisions.at(-2);
}

function whyPaused({ annotations, rollout }: Fleet): string | undefined {
  if (isPausedIn(annotations)) return `it is paused; remove its annotation ${PAUSED_ANNOTATION} first`;
  return rollout?.paused && "it is paused; resume it first, with `matchyard rollout resume`";
}

const refuse = (message: string): Decision<UndoResult> => ({ events: [], result: { is: "refused", message } });

export const undoRollout: Rule<{ fleet: EntityKey; toRevision?: number }, UndoResult> = {
  name: "undo-rollout",
  version: 1,
  logsInput: true,
  decide(state, { fleet: entity, toRevision }) {
    const fleet = state.fleet(entity);
    if (!fleet) return { events: [], result: { is: "notFound" } };
    const obstacle = whyRolloutIsClosed(state, fleet, "undo") ?? whyPaused(fleet);
    if (obstacle) return refuse(obstacle);

    const revision = toRevision ? revisionOf(fleet, toRevision) : defaultRevisionOf(fleet);
    if (!revision)
      return refuse(toRevision ? describeMissingRevision(fleet, toRevision) : "it has no earlier revision");
    if (revision === currentRevisionOf(fleet)) return { events: [], result: { is: "unchanged", revision } };
    if (fleet.object) return { events: [], result: { is: "needsKubectl", revision } };

    const { uid, labels, annotations } = fleet;
    const spec = { ...fleet.spec, template: revision.template };
    return {
      events: [{ type: "FleetApplied", entity, uid, metadata: { labels, annotations }, spec }],
      result: { is: "done", revision },
    };
  },
};
