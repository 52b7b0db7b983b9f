// A period may end in the middle of an incident. Its outcome is then in the records that follow.
import { INCIDENTS_APART_MS } from "../../../shared/console/frame.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { suspectsByNode } from "../../../shared/domain/migration.ts";
import type { StateView } from "../../../shared/domain/state.ts";

export interface MovedFrom {
  nodeName: string;
  nodeUid?: string;
}

/**
 * For a verdict on a replaced node or a moved pod, says where the server had been. The logged evidence has only the
 * node as it is now, which alone does not show a move.
 */
export function moveOf(event: Event, before: GameServer | undefined): { movedFrom?: MovedFrom } {
  const isMove = event.type === "MigrationConfirmed" && ["NodeReplaced", "PodMoved"].includes(event.reason);
  if (!isMove || !before?.placement) return {};
  const { nodeName, nodeUid } = before.placement;
  return { movedFrom: { nodeName, nodeUid } };
}

export const nodesWithSuspects = (state: StateView): string[] => [...state.index(suspectsByNode).names()];

/** Follows the nodes that are in trouble when it is made, until each has been calm for a moment. */
export class Aftermath {
  readonly #troubledNodes: () => string[];
  readonly #lastTroubledMs: Map<string, number>;

  constructor(fromMs: number, troubledNodes: () => string[]) {
    this.#troubledNodes = troubledNodes;
    this.#lastTroubledMs = new Map(troubledNodes().map((node) => [node, fromMs]));
  }

  /** Ask before each record is folded, with the record's time. */
  lastsUntil(timeMs: number): boolean {
    const troubled = new Set(this.#troubledNodes());
    for (const [node, lastMs] of this.#lastTroubledMs) {
      if (troubled.has(node)) this.#lastTroubledMs.set(node, timeMs);
      else if (timeMs - lastMs > INCIDENTS_APART_MS) this.#lastTroubledMs.delete(node);
    }
    return this.#lastTroubledMs.size > 0;
  }
}
