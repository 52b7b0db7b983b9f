import { serverKey } from "../../shared/domain/keys.ts";
import { objectWritten } from "../../shared/kube/object-writes.ts";
import { OutcomeUnknownError } from "../../shared/log/errors.ts";
import type { AllocationRequest } from "../../shared/protos/generated/allocation_pb.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { wallTimeOf } from "../../shared/support/clock.ts";
import { UserError } from "../../shared/support/errors.ts";
import { type AllocationCall, withOptions } from "./call.ts";
import { DemandReporter } from "./demand-reporter.ts";
import { Intake } from "./intake.ts";
import { keyUseFor } from "./keys.ts";
import { LocalAllocator, type LocalRequest } from "./local.ts";
import { AllocationMetrics } from "./metrics.ts";
import type { MultiCluster } from "./multi-cluster/index.ts";
import { isLocalReply, type Reply, withRequestedMetadata, withUnallocatedStatus } from "./reply.ts";
import { inputFor } from "./request.ts";
import type { CountedCall } from "./rules/miss-counter.ts";

/** A wait ends this long before the caller's deadline, so that the caller hears "no capacity" and not a time-out. */
const ANSWER_MARGIN_MS = 500;

/** Answers requests, whichever protocol brought them. */
export class Allocator {
  readonly metrics: AllocationMetrics;
  /** Every front passes a body through this before it decodes it. */
  readonly intake: Intake;
  readonly #context: ServiceContext;
  readonly #demand: DemandReporter;
  readonly #local: LocalAllocator;
  #multiCluster: Promise<MultiCluster> | undefined;

  constructor(context: ServiceContext) {
    this.#context = context;
    this.metrics = new AllocationMetrics(context.reader);
    this.intake = new Intake(context.clock);
    this.#demand = new DemandReporter(context);
    this.#local = new LocalAllocator(context, this.#demand);
  }

  /** Call this before the listeners close, which would otherwise cut the waiters off without an answer. */
  endWaiting(): void {
    this.#local.stop();
  }

  async stop(): Promise<void> {
    const multiCluster = await this.#multiCluster;
    await multiCluster?.stop();
    await this.#demand.stop();
  }

  /** Serves the gRPC and REST ports, where a setting chooses the status that means "no capacity". */
  allocateForClient(call: AllocationCall): Promise<Reply> {
    const status = this.#context.settings["allocator.httpUnallocatedStatusCode"];
    return this.allocate(call).catch((error: unknown) => withUnallocatedStatus(status, error));
  }

  async allocate(call: AllocationCall): Promise<Reply> {
    const { logger, settings } = this.#context;
    const { namespace } = call.request;
    const counted: CountedCall = { key: undefined, waitUntilMs: 0 };
    try {
      const parsedCall = withOptions(call);
      const waitsForObject = call.waitsForObject ?? settings["allocator.waitForObject"];
      const reply = await this.metrics.measure(call.request, () => this.#route(parsedCall, waitsForObject, counted));
      this.#demand.ended(counted, isLocalReply(reply) ? "sameKey" : "otherCluster");
      logger.debug({ namespace, gameServer: reply.gameServerName }, "allocated");
      return withRequestedMetadata(reply, parsedCall.options, settings["allocator.clusterName"]);
    } catch (error) {
      this.#demand.ended(counted, "refused");
      if (error instanceof OutcomeUnknownError) {
        logger.warn({ namespace, cause: error.message }, "a server may be allocated without its caller knowing");
      } else if (!(error instanceof UserError)) {
        logger.error({ namespace, err: error }, "an allocation failed");
      }
      throw error;
    }
  }

  /** Allocates in this cluster, or else by the allocation policies if the request is for several clusters. */
  async #route(call: ReturnType<typeof withOptions>, waitsForObject: boolean, counted: CountedCall): Promise<Reply> {
    const { request, options, signal, policyExpressions, timeoutMs = Infinity } = call;
    const { clock, settings } = this.#context;
    const { waitMs = 0, allOrNothing, claimWithinMs } = options;
    const answerByMs = clock.monotonic() + timeoutMs - ANSWER_MARGIN_MS;
    const waitUntilMs = Math.min(clock.monotonic() + waitMs, answerByMs);
    const use = keyUseFor(call, settings);
    counted.key = use?.key;
    if (waitMs > 0) counted.waitUntilMs = wallTimeOf(clock, waitUntilMs);
    const inputWithOptions = (wireRequest: AllocationRequest) => {
      const input = inputFor(wireRequest);
      if (allOrNothing) input.allOrNothing = allOrNothing;
      if (claimWithinMs) input.claimWithinMs = claimWithinMs;
      return input;
    };
    const allocateHere = (local: LocalRequest) =>
      waitsForObject ? this.#allocateAndWaitForObject(local, answerByMs) : this.#local.allocate(local);

    // This also validates the request, so an invalid one is refused before it can be forwarded.
    const input = inputWithOptions(request);
    if (!request.multiClusterSetting?.enabled) return allocateHere({ input, use, signal, waitUntilMs, counted });

    this.#multiCluster ??= import("./multi-cluster/index.ts").then((module) => new module.MultiCluster(this.#context));
    const multiCluster = await this.#multiCluster;
    const limitWait = (wantedMs = 0) => Math.max(0, Math.min(wantedMs, waitUntilMs - clock.monotonic()));
    return multiCluster.allocate(
      { request, options: { ...options, waitMs: limitWait(waitMs) }, use, signal, policyExpressions },
      (localRequest, localOptions) =>
        allocateHere({
          input: inputWithOptions(localRequest),
          use,
          signal,
          counted,
          waitUntilMs: clock.monotonic() + limitWait(localOptions.waitMs),
        }),
    );
  }

  /** Holds the reply until the server's Kubernetes object shows the allocation, or until `answerByMs`. */
  async #allocateAndWaitForObject(request: LocalRequest, answerByMs: number): Promise<Reply> {
    const { reader, nats, clock } = this.#context;
    const reply = await this.#local.allocate(request);
    const server = reader.state.server(serverKey(request.input.namespace, reply.gameServerName ?? ""));
    if (server?.object) await objectWritten(nats, server.key, reader.state.position, answerByMs - clock.monotonic());
    return reply;
  }
}
