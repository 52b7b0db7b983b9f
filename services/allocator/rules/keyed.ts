// Idempotency keys. Every commit here changes the key, so of two that race for one, the second is void.

import type { AllocatedServer, AllocationKey } from "../../../shared/domain/entities.ts";
import { type EntityKey, namespaceOf } from "../../../shared/domain/keys.ts";
import { type Decision, type DecisionContext, nothing, type Rule } from "../../../shared/domain/rule.ts";
import type { StateView } from "../../../shared/domain/state.ts";
import { type AllocationInput, type AllocationResult, allocate, decideAllocation } from "./allocate.ts";
import { whyMatchEnded } from "./match-ended.ts";
import { Work } from "./work.ts";

export interface KeyUse {
  key: EntityKey;
  /** A digest of what the request means. */
  request: string;
  keepMs: number;
}

/** What ends a request before it takes anything. */
export type Settled =
  | { is: "keyMismatch" }
  | { is: "answered"; handout: AllocatedServer; ended?: string }
  | { is: "answeredRemotely"; reply: Record<string, unknown> };

/** An earlier forward may have reached `cluster`, so the request may go nowhere else. */
export type PinnedElsewhere = { is: "pinnedElsewhere"; cluster: string };

function live(state: StateView, { key }: KeyUse, now: number): AllocationKey | undefined {
  const used = state.get("key", key);
  return used && used.expiresMs > now ? used : undefined;
}

export function earlierUse(state: StateView, use: KeyUse, now: number): Settled | PinnedElsewhere | undefined {
  const used = live(state, use, now);
  if (!used) return undefined;
  if (used.request !== use.request) return { is: "keyMismatch" };
  if (used.handout) {
    const ended = whyMatchEnded(state, namespaceOf(use.key), used.handout);
    return { is: "answered", handout: used.handout, ...(ended && { ended }) };
  }
  if (used.reply) return { is: "answeredRemotely", reply: used.reply };
  return { is: "pinnedElsewhere", cluster: used.forwardedTo ?? "" };
}

const stamp = ({ key, request, keepMs }: KeyUse, now: number) => ({ entity: key, request, expiresMs: now + keepMs });

/** Commits nothing: it goes through the writer to be answered from the head of the log. */
export const lookUpKey: Rule<KeyUse, Settled | PinnedElsewhere | undefined> = {
  name: "allocate.lookUpKey",
  version: 1,
  decide: (state, use, { now }) => ({ events: [], result: earlierUse(state, use, now) }),
};

type OnceResult = AllocationResult | Settled | PinnedElsewhere;

export function decideOnce(
  state: StateView,
  { use, ...input }: AllocationInput & { use: KeyUse },
  context: DecisionContext,
  work: Work,
): Decision<OnceResult> {
  const earlier = earlierUse(state, use, context.now);
  if (earlier) return { events: [], result: earlier };
  const decision = decideAllocation(state, input, context, work);
  if (decision.result.is !== "allocated") return decision;
  const { server } = decision.result;
  return {
    ...decision,
    events: [...decision.events, { type: "AllocationKeyAnswered", ...stamp(use, context.now), server }],
  };
}

export const allocateOnce: Rule<AllocationInput & { use: KeyUse }, OnceResult> = {
  name: "allocate.once",
  // Its events change whenever those of `allocate` do.
  version: allocate.version,
  logsInput: true,
  decide: (state, input, context) => decideOnce(state, input, context, new Work()),
};

/** `ticket` is for `releaseKey`. Only the first forward gets one: a later one cannot know what the first took. */
export type Pinned = { is: "pinned"; ticket?: number };

/** Commit it before each forward, and send only on `pinned`. */
export const pinKey: Rule<{ use: KeyUse; cluster: string }, Pinned | Settled | PinnedElsewhere> = {
  name: "allocate.pinKey",
  version: 1,
  logsInput: true,
  decide(state, { use, cluster }, { now }) {
    const earlier = earlierUse(state, use, now);
    if (earlier && (earlier.is !== "pinnedElsewhere" || earlier.cluster !== cluster)) {
      return { events: [], result: earlier };
    }
    // Each pin moves the expiry, which spoils the ticket of a forward that is still under way.
    const expiresMs = Math.max(now + use.keepMs, (live(state, use, now)?.expiresMs ?? 0) + 1);
    return {
      events: [{ type: "AllocationKeyForwarded", ...stamp(use, now), expiresMs, cluster }],
      result: earlier ? { is: "pinned" } : { is: "pinned", ticket: expiresMs },
    };
  },
};

/** `reply` is protobuf JSON. Answer with the result, which is an earlier reply if one was recorded first. */
export const recordRemoteReply: Rule<{ use: KeyUse; reply: Record<string, unknown> }, Settled> = {
  name: "allocate.recordRemoteReply",
  version: 1,
  decide(state, { use, reply }, { now }) {
    const earlier = earlierUse(state, use, now);
    if (earlier && earlier.is !== "pinnedElsewhere") return { events: [], result: earlier };
    return {
      events: [{ type: "AllocationKeyAnsweredRemotely", ...stamp(use, now), reply }],
      result: { is: "answeredRemotely", reply },
    };
  },
};

/** For a cluster that certainly took nothing. The key stays pinned if a repeat has been forwarded meanwhile. */
export const releaseKey: Rule<{ use: KeyUse; ticket: number }> = {
  name: "allocate.releaseKey",
  version: 1,
  logsInput: true,
  decide(state, { use, ticket }) {
    const used = state.get("key", use.key);
    if (used?.forwardedTo === undefined || used.request !== use.request || used.expiresMs !== ticket) return nothing;
    return { events: [{ type: "AllocationKeyReleased", entity: use.key }], result: undefined };
  },
};
