// Tries the clusters that the policies name, until one allocates.
//
// A request with an idempotency key must take at most one server in all clusters together. So before it is forwarded,
// the key is pinned to that cluster in our log. The pin is released only if the cluster certainly took nothing.
import { randomUUID } from "node:crypto";
import { toJson } from "@bufbuild/protobuf";
import type { AllocationOptions } from "../../../shared/agones/allocation-options.ts";
import { checkLabelSelector, type LabelExpression } from "../../../shared/agones/selectors.ts";
import type { AllocationPolicy } from "../../../shared/domain/entities.ts";
import { nothing, type Rule } from "../../../shared/domain/rule.ts";
import { OutcomeUnknownError, UnavailableError } from "../../../shared/log/errors.ts";
import {
  type AllocationRequest,
  type AllocationResponse,
  AllocationResponseSchema,
} from "../../../shared/protos/generated/allocation_pb.ts";
import { Code, RpcError, toRpcError } from "../../../shared/rpc/errors.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import type { CancelSignal } from "../../../shared/support/async.ts";
import { messageOf, UserError } from "../../../shared/support/errors.ts";
import { quote } from "../../../shared/support/quote.ts";
import { Random } from "../../../shared/support/random.ts";
import { replyOfKey, withMatchEnded } from "../keys.ts";
import type { Reply } from "../reply.ts";
import { InvalidRequestError } from "../request.ts";
import { type KeyUse, lookUpKey, pinKey, recordRemoteReply, releaseKey } from "../rules/idempotency.ts";
import { requestFor, withDefaultPort } from "./messages.ts";
import { clusterOf, orderClusters, policiesFor } from "./order.ts";
import { type ForwardFailure, RemoteClusters } from "./remote.ts";

export interface MultiClusterCall {
  request: AllocationRequest;
  options: AllocationOptions;
  use: KeyUse | undefined;
  signal: CancelSignal;
  /** The resource's `policySelector.matchExpressions`, for which the wire's request has no field. */
  policyExpressions?: LabelExpression[];
}

/** Allocates in this cluster, with the options given here, and under the key of the request as it first came. */
export type AllocateLocally = (request: AllocationRequest, options: AllocationOptions) => Promise<Reply>;

interface RoutedCall extends MultiClusterCall {
  allocateLocally: AllocateLocally;
  /** All that the selector matches. Those that were chosen for their clusters come first. */
  policies: AllocationPolicy[];
}

type FailedAttempt = { policy: AllocationPolicy; error: RpcError; isUnknown: boolean };
type AttemptResult = { reply: Reply } | FailedAttempt;

/** How long a request without a key waits for this cluster's log before it goes by the policies last read. */
const CATCH_UP_MS = 2_000;

/** Commits nothing. It goes through the writer so that concurrent requests share one read of the log's head. */
const reachHead: Rule<undefined> = { name: "allocate.reachHead", version: 1, decide: () => nothing };

const isRemote = ({ spec }: AllocationPolicy): boolean => Boolean(spec.connectionInfo?.allocationEndpoints?.length);

function failedAttempt(policy: AllocationPolicy, { code, why, isUnknown }: ForwardFailure): FailedAttempt {
  return { policy, isUnknown, error: new RpcError(code, `cluster ${quote(clusterOf(policy))}: ${why}`) };
}

const outcomeUnknownAt = (cluster: string, why: string) =>
  new OutcomeUnknownError(
    `cluster ${quote(cluster)} may have allocated for this idempotency key, so no other cluster is tried: ${why}`,
  );

export class MultiCluster {
  readonly #context: ServiceContext;
  readonly #remotes: RemoteClusters;

  constructor(context: ServiceContext) {
    this.#context = context;
    this.#remotes = new RemoteClusters(context);
  }

  stop(): void {
    this.#remotes.stop();
  }

  async allocate(call: MultiClusterCall, allocateLocally: AllocateLocally): Promise<Reply> {
    const { reader, writer } = this.#context;
    const { request, use, signal, policyExpressions: matchExpressions = [] } = call;
    const selector = { matchLabels: request.multiClusterSetting?.policySelector?.matchLabels ?? {}, matchExpressions };
    const causes = checkLabelSelector(selector, "multiClusterSetting.policySelector");
    if (causes.length > 0) throw new InvalidRequestError(causes);

    const earlier = use && (await writer.commit(lookUpKey, use, { signal })).result;
    // Looking a key up has caught up already.
    const catchUpFailure = use ? undefined : await this.#catchUp(signal);
    const policies = policiesFor(reader.state, request.namespace, selector);
    if (earlier?.is === "answeredRemotely") return this.#noteIfMatchEnded(replyOfKey(earlier), call.options, policies);
    if (earlier && earlier.is !== "pinnedElsewhere") return replyOfKey(earlier);

    const order = orderClusters(policies, new Random(randomUUID()));
    const routed = { ...call, allocateLocally, policies: [...order, ...policies] };
    if (use && earlier) return this.#repeatAtPinnedCluster(earlier.cluster, use, routed);
    if (order.length > 0) return this.#tryInOrder(order, routed);
    if (catchUpFailure) throw new UnavailableError(`cannot read the allocation policies: ${catchUpFailure}`);
    const where = `GameServerAllocationPolicy in namespace ${quote(request.namespace)}`;
    throw new RpcError(
      Code.FailedPrecondition,
      policies.length > 0 ? `every matching ${where} has weight 0` : `no ${where} matches the request`,
    );
  }

  /** Only the cluster that gave `reply` knows whether its match still runs. */
  async #noteIfMatchEnded(reply: Reply, options: AllocationOptions, policies: AllocationPolicy[]): Promise<Reply> {
    const { source = "" } = reply;
    const policy = policies.find(({ spec }) =>
      spec.connectionInfo?.allocationEndpoints?.map(withDefaultPort).includes(source),
    );
    if (!policy || options.idempotencyKey === undefined) return reply;
    const held = await this.#remotes.lookUp(policy, source, options.idempotencyKey);
    return held?.gameServerName === reply.gameServerName ? withMatchEnded(reply, held?.matchEnded) : reply;
  }

  /**
   * Resolves with the reason if it cannot catch up. It does not throw: other clusters matter most while our log is
   * away.
   */
  async #catchUp(signal: CancelSignal): Promise<string | undefined> {
    const { writer } = this.#context;
    if (writer.notReadyReason) return writer.notReadyReason;
    try {
      await writer.commit(reachHead, undefined, { signal, timeoutMs: CATCH_UP_MS });
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }

  async #tryInOrder(order: AllocationPolicy[], routed: RoutedCall): Promise<Reply> {
    const { clock } = this.#context;
    const { waitMs = 0, ...options } = routed.options;
    const untilMs = clock.monotonic() + waitMs;
    const failures: FailedAttempt[] = [];
    // Waiting comes last: a full cluster must not hold a request that the next could serve at once.
    for (const policy of order) {
      const outcome = await this.#tryCluster(policy, { ...routed, options });
      if ("reply" in outcome) return outcome.reply;
      failures.push(outcome);
    }
    const full = failures.find(({ error }) => error.code === Code.ResourceExhausted);
    const remainingMs = Math.ceil(untilMs - clock.monotonic());
    if (full && waitMs > 0 && remainingMs > 0) {
      const outcome = await this.#tryCluster(full.policy, { ...routed, options: { ...options, waitMs: remainingMs } });
      if ("reply" in outcome) return outcome.reply;
      failures.push(outcome);
    }
    const { error } = failures.at(-1) as FailedAttempt;
    const uncertainClusters = failures
      .filter(({ isUnknown }) => isUnknown)
      .map(({ policy }) => quote(clusterOf(policy)));
    if (uncertainClusters.length === 0) throw error;
    throw new RpcError(
      error.code,
      `${error.message}; a server may have been allocated in ${uncertainClusters.join(", ")}`,
    );
  }

  /** Returns a failure if the request may go on to the next cluster, and throws if it may not. */
  async #tryCluster(policy: AllocationPolicy, routed: RoutedCall): Promise<AttemptResult> {
    const { request, options, signal, use, allocateLocally } = routed;
    if (signal.aborted) throw new RpcError(Code.Cancelled, "the call was cancelled");
    if (isRemote(policy)) {
      if (use) return this.#forwardWithKey(policy, use, routed);
      const outcome = await this.#forward(policy, routed);
      return "reply" in outcome ? outcome : failedAttempt(policy, outcome);
    }
    // No pin is needed: the commit that takes a server here answers the key, and is void if the key was pinned.
    try {
      return { reply: await allocateLocally(requestFor(request, policy), options) };
    } catch (error) {
      const isUnknown = error instanceof OutcomeUnknownError;
      if (!(error instanceof UserError) || (use && isUnknown)) throw error;
      return { policy, error: toRpcError(error), isUnknown };
    }
  }

  async #repeatAtPinnedCluster(cluster: string, use: KeyUse, routed: RoutedCall): Promise<Reply> {
    const policy = routed.policies.find((candidate) => clusterOf(candidate) === cluster && isRemote(candidate));
    if (!policy) throw outcomeUnknownAt(cluster, "no policy names it any more");
    const outcome = await this.#forwardWithKey(policy, use, routed);
    if ("reply" in outcome) return outcome.reply;
    throw outcome.error;
  }

  /** Its commits ignore the caller's cancellation, which would leave a pin on a cluster that took nothing. */
  async #forwardWithKey(policy: AllocationPolicy, use: KeyUse, routed: RoutedCall): Promise<AttemptResult> {
    const { writer } = this.#context;
    const cluster = clusterOf(policy);
    const { result: pin } = await writer.commit(pinKey, { use, cluster });
    if (pin.is === "pinnedElsewhere") return { reply: await this.#repeatAtPinnedCluster(pin.cluster, use, routed) };
    if (pin.is !== "pinned") return { reply: replyOfKey(pin) };

    // Only the attempt that made the pin has a ticket, and only that one may release it.
    const { ticket } = pin;
    const outcome = await this.#forward(policy, routed, ticket === undefined ? "repeat" : "first");
    if ("reply" in outcome) return { reply: await this.#recordReply(use, outcome.reply) };
    if (ticket !== undefined && !outcome.isUnknown) {
      await writer.commit(releaseKey, { use, ticket });
      return failedAttempt(policy, outcome);
    }
    // Another replica's try may have been answered meanwhile.
    const { result: earlier } = await writer.commit(lookUpKey, use).catch(() => ({ result: undefined }));
    if (earlier && earlier.is !== "pinnedElsewhere") return { reply: replyOfKey(earlier) };
    if (outcome.code !== Code.ResourceExhausted) throw outcomeUnknownAt(cluster, outcome.why);
    const why = `${outcome.why}; an earlier try binds this idempotency key to it`;
    throw failedAttempt(policy, { ...outcome, why }).error;
  }

  async #recordReply(use: KeyUse, reply: AllocationResponse): Promise<Reply> {
    const { writer, logger } = this.#context;
    const json = toJson(AllocationResponseSchema, reply) as Record<string, unknown>;
    const recorded = await writer.commit(recordRemoteReply, { use, reply: json }).catch((error: unknown) => {
      // The server is taken, so the caller gets it. The pin stands, and keeps a repeat from taking another.
      logger.warn({ source: reply.source, cause: messageOf(error) }, "another cluster's answer was not recorded");
    });
    return recorded ? replyOfKey(recorded.result) : reply;
  }

  async #forward(policy: AllocationPolicy, { request, options, signal }: RoutedCall, key?: "first" | "repeat") {
    const outcome = await this.#remotes.forward({ policy, request, options, signal, key });
    if ("reply" in outcome) return outcome;
    const isMerelyFull = outcome.code === Code.ResourceExhausted && !outcome.isUnknown;
    if (!isMerelyFull) {
      const { why: cause, isUnknown } = outcome;
      const fields = { namespace: request.namespace, cluster: clusterOf(policy), cause, mayHaveAllocated: isUnknown };
      this.#context.logger.warn(fields, "a forward to another cluster failed");
    }
    return outcome;
  }
}
