import { serverKey } from "../../shared/domain/keys.ts";
import { objectWritten } from "../../shared/kube/object-writes.ts";
import { OutcomeUnknownError } from "../../shared/log/errors.ts";
import type { AllocationRequest } from "../../shared/protos/generated/allocation_pb.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { UserError } from "../../shared/support/errors.ts";
import { type AllocationCall, withOptions } from "./call.ts";
import { Intake } from "./intake.ts";
import { keyUseFor } from "./keys.ts";
import { LocalAllocator, type Order } from "./local.ts";
import { AllocationMetrics } from "./metrics.ts";
import type { MultiCluster } from "./multi-cluster/index.ts";
import { unallocatedAs } from "./no-capacity.ts";
import { type Reply, shaped } from "./reply.ts";
import { inputFor } from "./request.ts";

/** A wait ends this long before the caller's deadline, so that it hears "no capacity" and is left in no doubt. */
const ANSWER_MARGIN_MS = 500;

/** Answers requests, whichever protocol brought them. */
export class Allocator {
  readonly metrics: AllocationMetrics;
  /** Every front passes a body through this before it decodes it. */
  readonly intake: Intake;
  readonly #context: ServiceContext;
  readonly #local: LocalAllocator;
  #multiCluster: Promise<MultiCluster> | undefined;

  constructor(context: ServiceContext) {
    this.#context = context;
    this.metrics = new AllocationMetrics(context.reader);
    this.intake = new Intake(context.clock);
    this.#local = new LocalAllocator(context);
  }

  /** Comes before the listeners close, which would otherwise cut the waiters off unanswered. */
  endWaiting(): void {
    this.#local.stop();
  }

  async stop(): Promise<void> {
    await (await this.#multiCluster)?.stop();
  }

  /** For the gRPC and REST ports, where a setting says how no capacity is answered. */
  allocateForClient(call: AllocationCall): Promise<Reply> {
    const status = this.#context.settings["allocator.httpUnallocatedStatusCode"];
    return this.allocate(call).catch((error: unknown) => unallocatedAs(status, error));
  }

  async allocate(call: AllocationCall): Promise<Reply> {
    const { logger, settings } = this.#context;
    const { namespace } = call.request;
    try {
      const asked = withOptions(call);
      const waitsForObject = call.waitsForObject ?? settings["allocator.waitForObject"];
      const reply = await this.metrics.measure(call.request, () => this.#take(asked, waitsForObject));
      logger.debug({ namespace, gameServer: reply.gameServerName }, "allocated");
      return shaped(reply, asked.options, settings["allocator.clusterName"]);
    } catch (error) {
      if (error instanceof OutcomeUnknownError) {
        logger.warn({ namespace, cause: error.message }, "a server may be allocated without its caller knowing");
      } else if (!(error instanceof UserError)) {
        logger.error({ namespace, err: error }, "an allocation failed");
      }
      throw error;
    }
  }

  async #take(call: ReturnType<typeof withOptions>, waitsForObject: boolean): Promise<Reply> {
    const { request, options, signal, policyExpressions, timeoutMs = Infinity } = call;
    const { clock, settings } = this.#context;
    const { waitMs = 0, allOrNothing, claimWithinMs } = options;
    const answerByMs = clock.monotonic() + timeoutMs - ANSWER_MARGIN_MS;
    const waitUntilMs = Math.min(clock.monotonic() + waitMs, answerByMs);
    const take = (order: Order) => (waitsForObject ? this.#takeAndShow(order, answerByMs) : this.#local.take(order));
    const use = keyUseFor(call, settings);
    const inputOf = (asked: AllocationRequest) =>
      Object.assign(inputFor(asked), allOrNothing && { allOrNothing }, claimWithinMs && { claimWithinMs });
    // Also what refuses an invalid request before it is forwarded.
    const input = inputOf(request);
    if (!request.multiClusterSetting?.enabled) return take({ input, use, signal, waitUntilMs });

    this.#multiCluster ??= import("./multi-cluster/index.ts").then((it) => new it.MultiCluster(this.#context));
    const clusters = await this.#multiCluster;
    const waitFor = (ms = 0) => Math.max(0, Math.min(ms, waitUntilMs - clock.monotonic()));
    return clusters.allocate(
      { request, options: { ...options, waitMs: waitFor(waitMs) }, use, signal, policyExpressions },
      (asked, { waitMs: ms }) =>
        take({ input: inputOf(asked), use, signal, waitUntilMs: clock.monotonic() + waitFor(ms) }),
    );
  }

  async #takeAndShow(order: Order, answerByMs: number): Promise<Reply> {
    const { reader, nats, clock } = this.#context;
    const reply = await this.#local.take(order);
    const server = reader.state.server(serverKey(order.input.namespace, reply.gameServerName ?? ""));
    if (server?.object) await objectWritten(nats, server.key, reader.state.position, answerByMs - clock.monotonic());
    return reply;
  }
}
