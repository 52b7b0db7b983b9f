// Helpers about incidents that explanations, what-ifs and the console share.

import { INCIDENTS_APART_MS } from "../../../shared/console/frame.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { isVerdictOnMove, suspectsByNode } from "../../../shared/domain/migration.ts";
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
  if (!isVerdictOnMove(event) || !before?.placement) return {};
  const { nodeName, nodeUid } = before.placement;
  return { movedFrom: { nodeName, nodeUid } };
}

export const nodesWithSuspects = (state: StateView): string[] => [...state.index(suspectsByNode).names()];

/**
 * A period may end in the middle of an incident, whose outcome is then in the records that follow. This follows the
 * nodes that have an incident when it is made, until each has been without one for a few seconds.
 */
export class OpenIncidents {
  readonly #affectedNodes: () => string[];
  readonly #lastAffectedMs: Map<string, number>;

  constructor(fromMs: number, affectedNodes: () => string[]) {
    this.#affectedNodes = affectedNodes;
    this.#lastAffectedMs = new Map(affectedNodes().map((node) => [node, fromMs]));
  }

  /** Call it before each record is folded, with the record's time. */
  anyOpenAt(timeMs: number): boolean {
    const affected = new Set(this.#affectedNodes());
    for (const [node, lastMs] of this.#lastAffectedMs) {
      if (affected.has(node)) this.#lastAffectedMs.set(node, timeMs);
      else if (timeMs - lastMs > INCIDENTS_APART_MS) this.#lastAffectedMs.delete(node);
    }
    return this.#lastAffectedMs.size > 0;
  }
}
