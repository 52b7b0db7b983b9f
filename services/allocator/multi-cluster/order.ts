// Which clusters a request tries, and in what order.
import { type LabelSelector, matchesLabels } from "../../../shared/agones/selectors.ts";
import type { AllocationPolicy } from "../../../shared/domain/entities.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import type { Random } from "../../../shared/support/random.ts";

const DRAW_BITS = 48;

/** As in Agones, the policies that name no cluster count as one. No name of a policy can look like this. */
export const clusterOf = ({ spec }: AllocationPolicy): string => spec.connectionInfo?.clusterName || "(unnamed)";

/** By priority, then name, so that every replica takes a cluster's connection details from the same policy. */
export const policiesFor = (state: StateView, namespace: string, selector: LabelSelector): AllocationPolicy[] =>
  [...state.all("gsap")]
    .filter((policy) => policy.namespace === namespace && matchesLabels(selector, policy.labels))
    .sort((a, b) => a.spec.priority - b.spec.priority || (a.name < b.name ? -1 : 1));

function groupBy<Key>(policies: AllocationPolicy[], keyOf: (policy: AllocationPolicy) => Key) {
  const groups = new Map<Key, [AllocationPolicy, ...AllocationPolicy[]]>();
  for (const policy of policies) {
    const group = groups.get(keyOf(policy));
    if (group) group.push(policy);
    else groups.set(keyOf(policy), [policy]);
  }
  return [...groups.values()];
}

const sum = (numbers: bigint[]): bigint => numbers.reduce((total, number) => total + number, 0n);

/** Takes two draws, since weights are int64. */
function randomBelow(random: Random, limit: bigint): bigint {
  const high = BigInt(random.below(2 ** DRAW_BITS));
  const low = BigInt(random.below(2 ** DRAW_BITS));
  return ((high << BigInt(DRAW_BITS)) + low) % limit;
}

const meanWeight = (policies: AllocationPolicy[]): bigint =>
  sum(policies.map(({ spec }) => BigInt(spec.weight))) / BigInt(policies.length);

/**
 * One policy for each cluster to try, given the result of `policiesFor`. Within a priority, clusters are drawn at
 * random by weight, and one of weight 0 is left out.
 */
export function orderClusters(policies: AllocationPolicy[], random: Random): AllocationPolicy[] {
  const ordered = new Map<string, AllocationPolicy>();
  for (const samePriority of groupBy(policies, ({ spec }) => spec.priority)) {
    const candidates = groupBy(samePriority, clusterOf)
      .map((ofCluster) => ({ policy: ofCluster[0], weight: meanWeight(ofCluster) }))
      .filter(({ policy, weight }) => weight > 0n && !ordered.has(clusterOf(policy)));
    while (candidates.length > 0) {
      let remaining = randomBelow(random, sum(candidates.map(({ weight }) => weight)));
      const index = candidates.findIndex(({ weight }) => {
        remaining -= weight;
        return remaining < 0n;
      });
      for (const { policy } of candidates.splice(index, 1)) ordered.set(clusterOf(policy), policy);
    }
  }
  return [...ordered.values()];
}
