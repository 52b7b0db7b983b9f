// Idempotency keys: a request that is sent again with the same key gets the same answer, and no second server.
// Every commit here changes the key's entity, so when two race for one key, the second is void.
import { LAST_ALLOCATED_ANNOTATION } from "../../../shared/agones/names.ts";
import type { AllocatedServer, AllocationKey, GameServer } from "../../../shared/domain/entities.ts";
import { type EntityKey, namespaceOf, serverKey } from "../../../shared/domain/keys.ts";
import { type Decision, type DecisionContext, nothing, type Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { type AllocationResult, allocate, decideAllocation } from "./allocate.ts";
import type { AllocationInput } from "./input.ts";
import { StepBudget } from "./step-budget.ts";

/** One request's use of a key. */
export interface KeyUse {
  key: EntityKey;
  /** A digest of what the request means. */
  request: string;
  keepMs: number;
}

/** The key's earlier use decides the answer: the request is either refused, or given the first answer again. */
type KeyAnswer =
  | { is: "keyMismatch" }
  | { is: "answered"; allocated: AllocatedServer; matchEnded?: string }
  | { is: "answeredRemotely"; reply: Record<string, unknown> };

/** An earlier request with the key may have reached `cluster`, so this one may go nowhere else. */
type PinnedElsewhere = { is: "pinnedElsewhere"; cluster: string };

export type EarlierKeyUse = KeyAnswer | PinnedElsewhere;

function unexpiredKey(state: StateView, { key }: KeyUse, now: number): AllocationKey | undefined {
  const stored = state.get("key", key);
  return stored && stored.expiresMs > now ? stored : undefined;
}

function earlierUseOf(state: StateView, use: KeyUse, now: number): EarlierKeyUse | undefined {
  const stored = unexpiredKey(state, use, now);
  if (!stored) return undefined;
  if (stored.request !== use.request) return { is: "keyMismatch" };
  if (stored.handout) {
    const matchEnded = whyMatchEnded(state, namespaceOf(use.key), stored.handout);
    return { is: "answered", allocated: stored.handout, matchEnded };
  }
  if (stored.reply) return { is: "answeredRemotely", reply: stored.reply };
  return { is: "pinnedElsewhere", cluster: stored.forwardedTo ?? "" };
}

/** A request is served in its own namespace, or in one that an allocation policy of that namespace names. */
function serversNamed(state: StateView, namespace: string, name: string): GameServer[] {
  const policies = [...state.all("gsap")].filter((policy) => policy.namespace === namespace);
  const namespaces = [namespace, ...policies.flatMap(({ spec }) => spec.connectionInfo?.namespace ?? [])];
  return namespaces.flatMap((each) => state.server(serverKey(each, name)) ?? []);
}

/** Says why the match that began with this allocation is over, if it is. `namespace` is that of the request. */
export function whyMatchEnded(state: StateView, namespace: string, allocated: AllocatedServer): string | undefined {
  const allocatedMs = Date.parse(allocated.annotations[LAST_ALLOCATED_ANNOTATION] ?? "");
  // A server that was created after the allocation only has the same name. If the time is NaN, none is ruled out.
  const isNewer = ({ createdMs }: GameServer) => createdMs > allocatedMs;
  const server = serversNamed(state, namespace, allocated.name).find((named) => !isNewer(named));
  if (!server) return "the server is gone";
  if (server.state !== "Allocated") return `the server is ${server.state}`;
  if (server.deletionMs !== undefined) return "the server is being deleted";
  if (server.pod?.exit) return "the game has exited";
  if (server.stateSinceMs > allocatedMs) return "the server has gone on to another match";
  return undefined;
}

const keyEventFields = ({ key, request, keepMs }: KeyUse, now: number) => ({
  entity: key,
  request,
  expiresMs: now + keepMs,
});

/** This commits nothing. It is a rule so that the writer answers it from the head of the log. */
export const lookUpKey: Rule<KeyUse, EarlierKeyUse | undefined> = {
  name: "allocate.lookUpKey",
  version: 1,
  decide: (state, use, { now }) => ({ events: [], result: earlierUseOf(state, use, now) }),
};

type KeyedInput = AllocationInput & { use: KeyUse };

/** The decision of `allocateOnce`, within a budget. */
export function decideAllocationOnce(
  state: StateView,
  { use, ...input }: KeyedInput,
  context: DecisionContext,
  budget: StepBudget,
): Decision<AllocationResult | EarlierKeyUse> {
  const earlier = earlierUseOf(state, use, context.now);
  if (earlier) return { events: [], result: earlier };
  const decision = decideAllocation(state, input, context, budget);
  if (decision.result.is !== "allocated") return decision;
  const { server } = decision.result;
  return {
    ...decision,
    events: [...decision.events, { type: "AllocationKeyAnswered", ...keyEventFields(use, context.now), server }],
  };
}

/** Allocates a server and records it under the key in the same commit, unless the key has been used before. */
export const allocateOnce: Rule<KeyedInput, AllocationResult | EarlierKeyUse> = {
  name: "allocate.once",
  // Its events change whenever those of `allocate` do.
  version: allocate.version,
  logsInput: true,
  decide: (state, input, context) => decideAllocationOnce(state, input, context, new StepBudget()),
};

/**
 * `ticket` is what `releaseKey` needs. Only the first request to be forwarded gets one, because a later one cannot know
 * whether the first took a server.
 */
type Pinned = { is: "pinned"; ticket?: number };

/** Ties a key to one cluster. Commit this before each forward, and send the request only if the result is `pinned`. */
export const pinKey: Rule<{ use: KeyUse; cluster: string }, Pinned | EarlierKeyUse> = {
  name: "allocate.pinKey",
  version: 1,
  logsInput: true,
  decide(state, { use, cluster }, { now }) {
    const earlier = earlierUseOf(state, use, now);
    const isPinnedToSameCluster = earlier?.is === "pinnedElsewhere" && earlier.cluster === cluster;
    if (earlier && !isPinnedToSameCluster) return { events: [], result: earlier };
    // The ticket is the expiry. Each pin moves it later, which invalidates the ticket of a forward still under way.
    const earlierExpiryMs = unexpiredKey(state, use, now)?.expiresMs ?? 0;
    const expiresMs = Math.max(now + use.keepMs, earlierExpiryMs + 1);
    return {
      events: [{ type: "AllocationKeyForwarded", ...keyEventFields(use, now), expiresMs, cluster }],
      result: earlier ? { is: "pinned" } : { is: "pinned", ticket: expiresMs },
    };
  },
};

/** `reply` is protobuf JSON. Give the caller the result, which is an earlier reply if one was recorded first. */
export const recordRemoteReply: Rule<{ use: KeyUse; reply: Record<string, unknown> }, KeyAnswer> = {
  name: "allocate.recordRemoteReply",
  version: 1,
  decide(state, { use, reply }, { now }) {
    const earlier = earlierUseOf(state, use, now);
    if (earlier && earlier.is !== "pinnedElsewhere") return { events: [], result: earlier };
    return {
      events: [{ type: "AllocationKeyAnsweredRemotely", ...keyEventFields(use, now), reply }],
      result: { is: "answeredRemotely", reply },
    };
  },
};

/** Unpins a key from a cluster that certainly took no server. It stays pinned if a repeat was forwarded meanwhile. */
export const releaseKey: Rule<{ use: KeyUse; ticket: number }> = {
  name: "allocate.releaseKey",
  version: 1,
  logsInput: true,
  decide(state, { use, ticket }) {
    const stored = state.get("key", use.key);
    if (stored?.forwardedTo === undefined) return nothing;
    if (stored.request !== use.request || stored.expiresMs !== ticket) return nothing;
    return { events: [{ type: "AllocationKeyReleased", entity: use.key }], result: undefined };
  },
};
