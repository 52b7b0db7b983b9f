import { MAX_ANNOTATION_BYTES } from "../../shared/agones/metadata.ts";
import type { GameServer } from "../../shared/domain/entities.ts";
import { OutcomeUnknownError } from "../../shared/log/errors.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { UserError } from "../../shared/support/errors.ts";
import type { AllocationCall } from "./call.ts";
import { Contention } from "./contention.ts";
import { type Reply, replyFor } from "./reply.ts";
import { InvalidRequestError, inputFor } from "./request.ts";
import { allocate, SPREAD_PER_CALL } from "./rules/allocate.ts";
import { offers } from "./rules/offers.ts";

/** Agones's words, which some matchmakers look for. */
const NO_CAPACITY = "there is no available GameServer to allocate";

/** Answers requests, whichever protocol brought them. */
export class Allocator {
  readonly #context: ServiceContext;
  readonly #contention = new Contention();
  readonly stop: () => void;
  #waiting = 0;

  constructor(context: ServiceContext) {
    this.#context = context;
    const { reader, clock } = context;
    // Built now, so that the first request does not pay for it.
    reader.state.index(offers);
    this.stop = reader.onRecord.add((record) => this.#contention.observe(reader.state, record, clock.now()));
  }

  async allocate(call: AllocationCall): Promise<Reply> {
    const { logger } = this.#context;
    const { namespace } = call.request;
    this.#waiting += 1;
    try {
      const server = await this.#take(call);
      logger.debug({ namespace, gameServer: server.name }, "allocated");
      return replyFor(server);
    } catch (error) {
      if (error instanceof OutcomeUnknownError) {
        logger.warn({ namespace, cause: error.message }, "a server may be allocated without its caller knowing");
      } else if (!(error instanceof UserError)) {
        logger.error({ namespace, err: error }, "an allocation failed");
      }
      throw error;
    } finally {
      this.#waiting -= 1;
    }
  }

  async #take({ request, signal }: AllocationCall): Promise<GameServer> {
    const { writer, clock } = this.#context;
    const input = inputFor(request);
    if (this.#contention.isRecent(clock.now())) input.spread = this.#waiting * SPREAD_PER_CALL;
    const { result, changes } = await writer.commit(allocate, input, { signal });
    switch (result.is) {
      case "allocated":
        // As read back, not from the state, which later commits of the same record may have changed already.
        return changes.findLast(({ event }) => event.entity === result.server)?.after as GameServer;
      case "noCapacity":
        throw new RpcError(
          Code.ResourceExhausted,
          input.namespace ? NO_CAPACITY : `${NO_CAPACITY}: no namespace was given`,
        );
      case "annotationsTooLarge":
        throw new InvalidRequestError([
          {
            path: "metadata.annotations",
            type: "FieldValueTooLong",
            message: `together with those of any matching server they exceed ${MAX_ANNOTATION_BYTES} bytes`,
          },
        ]);
    }
  }
}
