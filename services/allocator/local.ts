// Takes a server of this cluster, in its turn.
import { MAX_ANNOTATION_BYTES } from "../../shared/agones/metadata.ts";
import type { GameServer } from "../../shared/domain/entities.ts";
import type { Decision, Rule } from "../../shared/domain/rule.ts";
import { OverloadedError, UnavailableError } from "../../shared/log/errors.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import type { CancelSignal } from "../../shared/support/cancellation.ts";
import { Contention } from "./contention.ts";
import { replyOfKey } from "./keys.ts";
import { noCapacity } from "./no-capacity.ts";
import { type Place, Queue } from "./queue.ts";
import { type Reply, replyFor } from "./reply.ts";
import { InvalidRequestError } from "./request.ts";
import { type AllocationInput, type AllocationResult, allocate, SPREAD_PER_CALL } from "./rules/allocate.ts";
import { allocateOnce, type KeyUse, type PinnedElsewhere, type Settled } from "./rules/keyed.ts";
import { offers } from "./rules/offers.ts";
import { explainNoCapacity } from "./rules/why-none.ts";

export interface Order {
  input: AllocationInput;
  use: KeyUse | undefined;
  /** No waiting if it has passed. */
  waitUntilMs: number;
  signal: CancelSignal;
}

type Result = AllocationResult | Settled | PinnedElsewhere | { is: "behind"; ahead: Place };

const annotationsTooLarge = () =>
  new InvalidRequestError([
    {
      path: "metadata.annotations",
      type: "FieldValueTooLong",
      message: `together with those of any matching server they exceed ${MAX_ANNOTATION_BYTES} bytes`,
    },
  ]);

export class LocalAllocator {
  readonly #context: ServiceContext;
  readonly #contention = new Contention();
  readonly #queue = new Queue();
  readonly #unlisten: (() => void)[];
  #committing = 0;
  #isStopping = false;

  constructor(context: ServiceContext) {
    this.#context = context;
    const { reader, clock } = context;
    // Built now, so that the first request does not pay for it.
    reader.state.index(offers);
    this.#unlisten = [
      reader.onRecord.add((record) => {
        this.#contention.observe(reader.state, record, clock.now());
        this.#queue.observe(record);
      }),
      reader.onCurrent.add((current) => current && this.#queue.wakeHeads()),
    ];
  }

  /** Sends the waiters away, so that they can try another replica. Other calls finish. */
  stop(): void {
    this.#isStopping = true;
    this.#queue.wakeAll();
    for (const unlisten of this.#unlisten) unlisten();
  }

  async take(order: Order): Promise<Reply> {
    const { clock, reader, settings } = this.#context;
    const { input, use, signal, waitUntilMs } = order;
    const place = this.#queue.arrive(input, use?.key);
    const wake = () => place.wake();
    let waits = waitUntilMs > clock.now();
    const endWait = () => {
      waits = false;
      wake();
    };
    const clearTimer = waits ? clock.after(waitUntilMs - clock.now(), endWait) : undefined;
    signal.addEventListener("abort", wake);
    try {
      for (;;) {
        const { result, changes, position } = await this.#try(order, place);
        if (result.is === "allocated") {
          // As read back, not from the state, which later commits of the same record may have changed already.
          return replyFor(changes.findLast(({ event }) => event.entity === result.server)?.after as GameServer);
        }
        if (result.is === "annotationsTooLarge") throw annotationsTooLarge();
        if (result.is === "behind") {
          if (this.#queue.has(result.ahead)) result.ahead.followers.add(place);
          else wake();
          result.ahead.wake();
        } else if (result.is === "noCapacity") {
          if (!waits) throw noCapacity(explainNoCapacity(reader.state, input));
          place.releaseFollowers();
        } else {
          return replyOfKey(result);
        }
        if (waits && !this.#queue.has(place)) {
          const limit = settings["allocator.maxWaiting"];
          if (this.#queue.size >= limit)
            throw new OverloadedError(`${limit} requests are waiting for capacity already`);
          this.#queue.join(place);
          if (position !== reader.state.position) wake();
        }
        if (!this.#isStopping) await place.sleep();
        if (this.#isStopping) throw new UnavailableError("the allocator is stopping; no server was taken");
      }
    } finally {
      clearTimer?.();
      signal.removeEventListener("abort", wake);
      this.#queue.leave(place);
    }
  }

  /** The turn is judged as the writer decides, since a server may come free while a newcomer's call is in its hands. */
  async #try({ input, use, signal }: Order, place: Place) {
    const { writer, clock } = this.#context;
    let losses = 0;
    const inTurn = <Input>(rule: Rule<Input, Result>): Rule<Input, Result> => ({
      ...rule,
      decide: (state, given, circumstances): Decision<Result> => {
        losses = circumstances.attempt;
        place.servedAt = undefined;
        const decision = rule.decide(state, given, circumstances);
        if (decision.result.is !== "allocated") return decision;
        const server = state.server(decision.result.server) as GameServer;
        const ahead = this.#queue.aheadOf(place, server, state, circumstances);
        if (ahead) return { events: [], result: { is: "behind", ahead } };
        place.servedAt = state.position;
        return decision;
      },
    });
    this.#committing += 1;
    const isContended = this.#contention.isRecent(clock.now());
    const spread = isContended ? { ...input, spread: this.#committing * SPREAD_PER_CALL } : input;
    try {
      return await (use
        ? writer.commit(inTurn(allocateOnce), { ...spread, use }, { signal })
        : writer.commit(inTurn(allocate), spread, { signal }));
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error;
      if (signal.aborted) throw new RpcError(Code.DeadlineExceeded, "the caller left; no server was taken");
      if (losses === 0 || writer.obstacle || this.#isStopping) throw error;
      throw new RpcError(
        Code.Aborted,
        `too many concurrent requests: lost ${losses} races for a server, and took none`,
      );
    } finally {
      this.#committing -= 1;
    }
  }
}
