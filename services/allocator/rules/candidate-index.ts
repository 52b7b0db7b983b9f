// An index of the servers that a request may be given, so that a search reads few of them. It has three levels:
//
//   LabelBucket        the candidates of one namespace that have a certain label
//     StateBucket      of those, the Ready ones or the Allocated ones
//       NodeCandidates of those, the ones on one node
//
// A server is in its namespace's bucket, and in two more for each label: one for the key, and one for key and value.
// Everything is kept sorted, so the order in which servers were indexed cannot affect a decision.
import type { LabelSelector } from "../../../shared/agones/selectors.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { isLeaving } from "../../../shared/domain/game-server.ts";
import type { EntityKey } from "../../../shared/domain/keys.ts";
import type { Index, IndexDefinition, StateView } from "../../../shared/domain/state.ts";
import { placementKeyOf } from "./eligibility.ts";
import { binarySearch, type Candidate, NodeCandidates } from "./node-candidates.ts";
import type { StepBudget } from "./step-budget.ts";

/** Limits how many changes a request may have to apply to the index before it can be answered. */
const MAX_PENDING_CHANGES = 256;
/** For one selector. An expression whose values would go beyond this is checked server by server instead. */
const MAX_VALUES_LOOKED_UP = 5_000;
const STEPS_PER_BUCKET_LOOKUP = 6;
const STEPS_TO_INDEX_LABEL = 30;

type CandidateState = "Ready" | "Allocated";

type LabelBucket = Record<CandidateState, StateBucket> & { name: string };

/** A candidate, with the places where it is indexed, so that it can be removed without looking for them. */
interface IndexedCandidate extends Candidate {
  placementKey: string;
  buckets: LabelBucket[];
  /** Its group in each of `buckets`. */
  groups: NodeCandidates[];
}

class StateBucket {
  /** The number of candidates in all its groups. */
  size = 0;
  /** Sorted by placement key. None is empty. */
  readonly groups: NodeCandidates[] = [];

  add(candidate: IndexedCandidate): NodeCandidates {
    const index = this.#indexOf(candidate.placementKey);
    let group = this.groups[index];
    if (group?.placementKey !== candidate.placementKey) {
      group = new NodeCandidates(candidate.placementKey, candidate.server.placement?.nodeName ?? "");
      this.groups.splice(index, 0, group);
    }
    group.add(candidate);
    this.size += 1;
    return group;
  }

  remove(candidate: Candidate, group: NodeCandidates): void {
    group.remove(candidate);
    if (group.size === 0) this.groups.splice(this.#indexOf(group.placementKey), 1);
    this.size -= 1;
  }

  #indexOf(placementKey: string): number {
    return binarySearch(this.groups, (group) => group.placementKey >= placementKey);
  }
}

const EMPTY_BUCKET = new StateBucket();

const totalSize = (buckets: StateBucket[]): number => buckets.reduce((sum, { size }) => sum + size, 0);

// The parts of a bucket's name are joined by spaces, which no label holds. A request's namespace may, so it is quoted.
const namespaceBucketName = (namespace: string): string => JSON.stringify(namespace);
const bucketName = (...parts: string[]): string => parts.join(" ");

function bucketNamesOf({ namespace, labels }: GameServer): string[] {
  const scope = namespaceBucketName(namespace);
  const ofLabels = Object.entries(labels).flatMap(([key, value]) => [
    bucketName(scope, key),
    bucketName(scope, key, value),
  ]);
  return [scope, ...ofLabels];
}

const isCandidate = (server: GameServer): boolean =>
  (server.state === "Ready" || server.state === "Allocated") && !isLeaving(server) && server.placement !== undefined;

/** Entities are immutable, so comparing references is enough. */
const hasSameLabelsAndPlacement = (a: GameServer, b: GameServer): boolean =>
  a.labels === b.labels && a.placement === b.placement && a.pod === b.pod;

export class CandidateIndex implements Index<GameServer> {
  readonly #buckets = new Map<string, LabelBucket>();
  readonly #candidates = new Map<EntityKey, IndexedCandidate>();
  readonly #serverCounts = new Map<string, number>();
  /**
   * The newest version of each changed server, or undefined if it is no longer a candidate. The writer applies an
   * allocation tentatively, rolls it back, and then reads it from the log. Applied late, those three changes are one.
   */
  readonly #pending = new Map<EntityKey, GameServer | undefined>();

  update(before: GameServer | undefined, after: GameServer | undefined): void {
    if (before && !after) this.#addToServerCount(before.namespace, -1);
    if (after && !before) this.#addToServerCount(after.namespace, 1);
    const { key } = (after ?? before) as GameServer;
    this.#pending.set(key, after && isCandidate(after) ? after : undefined);
    if (this.#pending.size > MAX_PENDING_CHANGES) this.#applyPending();
  }

  /** Counts all the servers of a namespace, whether or not they are candidates. */
  serverCount(namespace: string): number {
    return this.#serverCounts.get(namespace) ?? 0;
  }

  candidateCount(namespace: string, state: CandidateState): number {
    this.#applyPending();
    return this.#buckets.get(namespaceBucketName(namespace))?.[state].size ?? 0;
  }

  /**
   * Groups that hold every match of the selector exactly once. Only the selector's most selective term is used, so the
   * caller must still check each server's labels.
   */
  groupsFor(
    namespace: string,
    state: CandidateState,
    selector: LabelSelector,
    budget: StepBudget,
  ): readonly NodeCandidates[] {
    this.#applyPending();
    if (this.serverCount(namespace) === 0) return [];
    const scope = namespaceBucketName(namespace);
    const lookUp = (names: string[]): StateBucket[] => {
      budget.spend(STEPS_PER_BUCKET_LOOKUP * names.length);
      return names.map((name) => this.#buckets.get(name)?.[state] ?? EMPTY_BUCKET);
    };

    let smallest = lookUp([scope]);
    const namespaceSize = totalSize(smallest);
    let smallestSize = namespaceSize;
    const keepIfSmaller = (buckets: StateBucket[]) => {
      const size = totalSize(buckets);
      if (size >= smallestSize) return;
      smallest = buckets;
      smallestSize = size;
    };

    for (const [key, value] of Object.entries(selector.matchLabels)) {
      keepIfSmaller(lookUp([bucketName(scope, key, value)]));
    }
    let lookupsLeft = MAX_VALUES_LOOKED_UP;
    for (const { key, operator, values } of selector.matchExpressions) {
      if (smallestSize === 0) break;
      if (values.length > lookupsLeft) continue;
      lookupsLeft -= values.length;
      const takesValues = operator === "In" || operator === "NotIn";
      const names = takesValues
        ? [...new Set(values)].map((value) => bucketName(scope, key, value))
        : [bucketName(scope, key)];
      const buckets = lookUp(names);
      if (operator === "In" || operator === "Exists") {
        keepIfSmaller(buckets);
      } else if (totalSize(buckets) === namespaceSize) {
        // For NotIn and DoesNotExist these buckets hold the servers that are ruled out, and here that is all of them.
        return [];
      }
    }

    const groupLists = smallest.map(({ groups }) => groups);
    budget.spend(groupLists.reduce((sum, { length }) => sum + length, 0));
    return groupLists.length === 1 ? (groupLists[0] as NodeCandidates[]) : groupLists.flat();
  }

  #addToServerCount(namespace: string, change: number): void {
    const count = this.serverCount(namespace) + change;
    if (count === 0) this.#serverCounts.delete(namespace);
    else this.#serverCounts.set(namespace, count);
  }

  #applyPending(): void {
    if (this.#pending.size === 0) return;
    for (const [key, server] of this.#pending) {
      const candidate = this.#candidates.get(key);
      if (candidate && server && hasSameLabelsAndPlacement(candidate.server, server)) {
        this.#updateWithinBuckets(candidate, server);
        continue;
      }
      if (candidate) this.#remove(candidate);
      if (server) this.#add(server);
    }
    this.#pending.clear();
  }

  #updateWithinBuckets(candidate: IndexedCandidate, server: GameServer): void {
    const { state, counters, lists } = candidate.server;
    const keepsItsPosition = state === server.state && counters === server.counters && lists === server.lists;
    if (keepsItsPosition) {
      candidate.server = server;
      return;
    }
    // It has to leave first, because the sorted lists find it by its old values.
    this.#leaveGroups(candidate);
    candidate.server = server;
    this.#joinGroups(candidate);
  }

  #add(server: GameServer): void {
    const buckets = bucketNamesOf(server).map((name) => {
      const bucket = this.#buckets.get(name) ?? { name, Ready: new StateBucket(), Allocated: new StateBucket() };
      this.#buckets.set(name, bucket);
      return bucket;
    });
    const placementKey = placementKeyOf(server);
    const candidate: IndexedCandidate = { key: server.key, server, placementKey, buckets, groups: [] };
    this.#candidates.set(server.key, candidate);
    this.#joinGroups(candidate);
    // The key is a long string. Using the group's copy saves keeping one for each server.
    candidate.placementKey = (candidate.groups[0] as NodeCandidates).placementKey;
  }

  #remove(candidate: IndexedCandidate): void {
    this.#candidates.delete(candidate.key);
    this.#leaveGroups(candidate);
    for (const { name, Ready, Allocated } of candidate.buckets) {
      if (Ready.size + Allocated.size === 0) this.#buckets.delete(name);
    }
  }

  #joinGroups(candidate: IndexedCandidate): void {
    candidate.groups = candidate.buckets.map((bucket) =>
      bucket[candidate.server.state as CandidateState].add(candidate),
    );
  }

  #leaveGroups(candidate: IndexedCandidate): void {
    const state = candidate.server.state as CandidateState;
    for (const [index, bucket] of candidate.buckets.entries()) {
      bucket[state].remove(candidate, candidate.groups[index] as NodeCandidates);
    }
  }
}

export const candidateIndex: IndexDefinition<"gs", CandidateIndex> = { kind: "gs", create: () => new CandidateIndex() };

/** Builds a temporary index that holds only the given servers. */
export function indexShortlist(state: StateView, keys: readonly EntityKey[], budget: StepBudget): CandidateIndex {
  const index = new CandidateIndex();
  for (const key of new Set(keys)) {
    const server = state.server(key);
    if (!server) continue;
    budget.spend(STEPS_TO_INDEX_LABEL * (1 + Object.keys(server.labels).length));
    index.update(undefined, server);
  }
  return index;
}
