// Tries the clusters that the policies name, until one allocates.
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
import type { CancelSignal } from "../../../shared/support/cancellation.ts";
import { messageOf, UserError } from "../../../shared/support/errors.ts";
import { quote } from "../../../shared/support/quote.ts";
import { Random } from "../../../shared/support/random.ts";
import { replyOfKey, withMatchEnded } from "../keys.ts";
import type { Reply } from "../reply.ts";
import { InvalidRequestError } from "../request.ts";
import { type KeyUse, lookUpKey, pinKey, recordRemoteReply, releaseKey } from "../rules/keyed.ts";
import { requestFor, withPort } from "./messages.ts";
import { clusterOf, orderClusters, policiesFor } from "./order.ts";
import { type Failure, Remotes } from "./remote.ts";

export interface MultiClusterCall {
  request: AllocationRequest;
  options: AllocationOptions;
  use: KeyUse | undefined;
  signal: CancelSignal;
  /** The resource's `policySelector.matchExpressions`, for which the wire's request has no field. */
  policyExpressions?: LabelExpression[];
}

/** Allocates in this cluster, with the options given here, and under the key of the request as it first came. */
export type Local = (request: AllocationRequest, options: AllocationOptions) => Promise<Reply>;

interface Journey extends MultiClusterCall {
  local: Local;
  /** Those that the selector matches, with the ones to try first. */
  policies: AllocationPolicy[];
}

type Miss = { policy: AllocationPolicy; error: RpcError; isUnknown: boolean };
type Try = { reply: Reply } | Miss;

/** How long a request without a key waits for this cluster's log before it goes by the policies last read. */
const CATCH_UP_MS = 2_000;

/** Commits nothing: through the writer, the requests that come together share one look at the head. */
const reachHead: Rule<undefined> = { name: "allocate.reachHead", version: 1, decide: () => nothing };

const isRemote = ({ spec }: AllocationPolicy): boolean => Boolean(spec.connectionInfo?.allocationEndpoints?.length);

function missAt(policy: AllocationPolicy, { code, why, isUnknown }: Failure): Miss {
  return { policy, isUnknown, error: new RpcError(code, `cluster ${quote(clusterOf(policy))}: ${why}`) };
}

const doubt = (cluster: string, why: string) =>
  new OutcomeUnknownError(
    `cluster ${quote(cluster)} may have allocated for this idempotency key, so no other cluster is tried: ${why}`,
  );

export class MultiCluster {
  readonly #context: ServiceContext;
  readonly #remotes: Remotes;

  constructor(context: ServiceContext) {
    this.#context = context;
    this.#remotes = new Remotes(context);
  }

  stop(): void {
    this.#remotes.stop();
  }

  async allocate(call: MultiClusterCall, local: Local): Promise<Reply> {
    const { reader, writer } = this.#context;
    const { request, use, signal, policyExpressions: matchExpressions = [] } = call;
    const selector = { matchLabels: request.multiClusterSetting?.policySelector?.matchLabels ?? {}, matchExpressions };
    const causes = checkLabelSelector(selector, "multiClusterSetting.policySelector");
    if (causes.length > 0) throw new InvalidRequestError(causes);

    const earlier = use && (await writer.commit(lookUpKey, use, { signal })).result;
    // Looking a key up has caught up already.
    const whyBehind = use ? undefined : await this.#catchUp(signal);
    const policies = policiesFor(reader.state, request.namespace, selector);
    if (earlier?.is === "answeredRemotely") return this.#sayIfEnded(replyOfKey(earlier), call.options, policies);
    if (earlier && earlier.is !== "pinnedElsewhere") return replyOfKey(earlier);

    const order = orderClusters(policies, new Random(randomUUID()));
    const journey = { ...call, local, policies: [...order, ...policies] };
    if (use && earlier) return this.#repeat(earlier.cluster, use, journey);
    if (order.length > 0) return this.#tryInOrder(order, journey);
    if (whyBehind) throw new UnavailableError(`cannot read the allocation policies: ${whyBehind}`);
    const where = `GameServerAllocationPolicy in namespace ${quote(request.namespace)}`;
    throw new RpcError(
      Code.FailedPrecondition,
      policies.length > 0 ? `every matching ${where} has weight 0` : `no ${where} matches the request`,
    );
  }

  /** Only the cluster that gave `reply` knows whether its match still runs. */
  async #sayIfEnded(reply: Reply, options: AllocationOptions, policies: AllocationPolicy[]): Promise<Reply> {
    const { source = "" } = reply;
    const policy = policies.find(({ spec }) =>
      spec.connectionInfo?.allocationEndpoints?.map(withPort).includes(source),
    );
    if (!policy || options.idempotencyKey === undefined) return reply;
    const held = await this.#remotes.lookUp(policy, source, options.idempotencyKey);
    return held?.gameServerName === reply.gameServerName ? withMatchEnded(reply, held?.matchEnded) : reply;
  }

  /** Resolves with why it could not. Other clusters are needed most while this one's log is away. */
  async #catchUp(signal: CancelSignal): Promise<string | undefined> {
    const { writer } = this.#context;
    if (writer.notReadyReason) return writer.notReadyReason;
    return writer.commit(reachHead, undefined, { signal, timeoutMs: CATCH_UP_MS }).then(() => undefined, messageOf);
  }

  async #tryInOrder(order: AllocationPolicy[], journey: Journey): Promise<Reply> {
    const { clock } = this.#context;
    const { waitMs = 0, ...options } = journey.options;
    const untilMs = clock.monotonic() + waitMs;
    const misses: Miss[] = [];
    // Waiting comes last: a full cluster must not hold a request that the next could serve at once.
    for (const policy of order) {
      const outcome = await this.#try(policy, { ...journey, options });
      if ("reply" in outcome) return outcome.reply;
      misses.push(outcome);
    }
    const full = misses.find(({ error }) => error.code === Code.ResourceExhausted);
    const leftMs = Math.ceil(untilMs - clock.monotonic());
    if (full && waitMs > 0 && leftMs > 0) {
      const outcome = await this.#try(full.policy, { ...journey, options: { ...options, waitMs: leftMs } });
      if ("reply" in outcome) return outcome.reply;
      misses.push(outcome);
    }
    const { error } = misses.at(-1) as Miss;
    const unsure = misses.filter(({ isUnknown }) => isUnknown).map(({ policy }) => quote(clusterOf(policy)));
    if (unsure.length === 0) throw error;
    throw new RpcError(error.code, `${error.message}; a server may have been allocated in ${unsure.join(", ")}`);
  }

  /** Returns a miss if the request may go on, and throws if it may not. */
  async #try(policy: AllocationPolicy, journey: Journey): Promise<Try> {
    const { request, options, signal, use, local } = journey;
    if (signal.aborted) throw new RpcError(Code.Cancelled, "the call was cancelled");
    if (isRemote(policy)) {
      if (use) return this.#forwardOnce(policy, use, journey);
      const outcome = await this.#forward(policy, journey);
      return "reply" in outcome ? outcome : missAt(policy, outcome);
    }
    // No pin is needed: the commit that takes a server here answers the key, and is void if the key was pinned.
    try {
      return { reply: await local(requestFor(request, policy), options) };
    } catch (error) {
      const isUnknown = error instanceof OutcomeUnknownError;
      if (!(error instanceof UserError) || (use && isUnknown)) throw error;
      return { policy, error: toRpcError(error), isUnknown };
    }
  }

  async #repeat(cluster: string, use: KeyUse, journey: Journey): Promise<Reply> {
    const policy = journey.policies.find((candidate) => clusterOf(candidate) === cluster && isRemote(candidate));
    if (!policy) throw doubt(cluster, "no policy names it any more");
    const outcome = await this.#forwardOnce(policy, use, journey);
    if ("reply" in outcome) return outcome.reply;
    throw outcome.error;
  }

  /** Its commits ignore the caller's cancellation, which would leave a pin on a cluster that took nothing. */
  async #forwardOnce(policy: AllocationPolicy, use: KeyUse, journey: Journey): Promise<Try> {
    const { writer } = this.#context;
    const cluster = clusterOf(policy);
    const { result: pin } = await writer.commit(pinKey, { use, cluster });
    if (pin.is === "pinnedElsewhere") return { reply: await this.#repeat(pin.cluster, use, journey) };
    if (pin.is !== "pinned") return { reply: replyOfKey(pin) };

    const { ticket } = pin;
    const outcome = await this.#forward(policy, journey, ticket === undefined ? "repeat" : "first");
    if ("reply" in outcome) return { reply: await this.#record(use, outcome.reply) };
    if (ticket !== undefined && !outcome.isUnknown) {
      await writer.commit(releaseKey, { use, ticket });
      return missAt(policy, outcome);
    }
    // Another replica's try may have been answered meanwhile.
    const { result: earlier } = await writer.commit(lookUpKey, use).catch(() => ({ result: undefined }));
    if (earlier && earlier.is !== "pinnedElsewhere") return { reply: replyOfKey(earlier) };
    if (outcome.code !== Code.ResourceExhausted) throw doubt(cluster, outcome.why);
    throw missAt(policy, { ...outcome, why: `${outcome.why}; an earlier try binds this idempotency key to it` }).error;
  }

  async #record(use: KeyUse, reply: AllocationResponse): Promise<Reply> {
    const { writer, logger } = this.#context;
    const json = toJson(AllocationResponseSchema, reply) as Record<string, unknown>;
    const recorded = await writer.commit(recordRemoteReply, { use, reply: json }).catch((error: unknown) => {
      // The server is taken, so the caller gets it. The pin stands, and keeps a repeat from taking another.
      logger.warn({ source: reply.source, cause: messageOf(error) }, "another cluster's answer was not recorded");
    });
    return recorded ? replyOfKey(recorded.result) : reply;
  }

  async #forward(policy: AllocationPolicy, { request, options, signal }: Journey, key?: "first" | "repeat") {
    const outcome = await this.#remotes.forward({ policy, request, options, signal, key });
    if (!("reply" in outcome) && (outcome.isUnknown || outcome.code !== Code.ResourceExhausted)) {
      const { why: cause, isUnknown: mayHaveAllocated } = outcome;
      const fields = { namespace: request.namespace, cluster: clusterOf(policy), cause, mayHaveAllocated };
      this.#context.logger.warn(fields, "a forward to another cluster failed");
    }
    return outcome;
  }
}
