// Whether a server that matches a selector is fit to be allocated, judged by its pod and its node.
// Every such judgement belongs in this file.
import type { GameServer, Node } from "../../../shared/domain/entities.ts";
import { podHasEnded } from "../../../shared/domain/game-server.ts";
import { type EntityKey, nodeKey } from "../../../shared/domain/keys.ts";
import { addressStatusOf } from "../../../shared/domain/migration.ts";
import type { Index, IndexDefinition, StateView } from "../../../shared/domain/state.ts";
import type { NodeCandidates } from "./node-candidates.ts";

/** The best comes first. Within one selector, a level is tried only if no better one has a match. */
export const ELIGIBLE_LEVELS = ["preferred", "nodeCordoned", "addressMissing"] as const;

export type Eligibility = (typeof ELIGIBLE_LEVELS)[number] | "ineligible";

export function levelsAsGoodAs(eligibility: Eligibility): readonly Eligibility[] {
  const levels: readonly Eligibility[] = ELIGIBLE_LEVELS;
  return levels.slice(0, levels.indexOf(eligibility) + 1);
}

/** This reads the node itself, so it holds before a suspicion is logged, and while the migration service is away. */
export function eligibilityOf(state: StateView, server: GameServer): Eligibility {
  if (podHasEnded(server)) return "ineligible";
  const node = server.pod?.nodeName === undefined ? undefined : state.nodeNamed(server.pod.nodeName);
  const addressStatus = addressStatusOf(server, node);
  if (addressStatus === "changed" || addressStatus === "moved") return "ineligible";
  if (addressStatus === "missing") return "addressMissing";
  // A new match would hold up the node's drain. A running match holds it up already, and may as well be filled.
  if (node?.unschedulable && server.state === "Ready") return "nodeCordoned";
  return "preferred";
}

/** The entities that `eligibilityOf` reads besides the server. */
export const eligibilityDependsOn = ({ pod }: GameServer): EntityKey[] =>
  pod?.nodeName === undefined ? [] : [nodeKey(pod.nodeName)];

/** All that `eligibilityOf` reads of a server, except its state. Servers with the same key are judged together. */
export function placementKeyOf(server: GameServer): string {
  const { nodeName, nodeUid, advertised, addresses = [] } = server.placement ?? {};
  const knownAddresses = [advertised, ...addresses].map((known) => [known?.type, known?.address]);
  return JSON.stringify([nodeName, nodeUid, server.pod?.nodeName, podHasEnded(server), knownAddresses]);
}

/** Every request needs the eligibility of every group of candidates, and that holds until a node changes. */
class EligibilityCache implements Index<Node> {
  #byGroup = new WeakMap<NodeCandidates, Eligibility>();

  update(): void {
    this.#byGroup = new WeakMap();
  }

  of(state: StateView, group: NodeCandidates): Eligibility {
    let eligibility = this.#byGroup.get(group);
    if (!eligibility) {
      eligibility = eligibilityOf(state, group.representative);
      this.#byGroup.set(group, eligibility);
    }
    return eligibility;
  }
}

export const eligibilityCache: IndexDefinition<"node", EligibilityCache> = {
  kind: "node",
  create: () => new EligibilityCache(),
};
