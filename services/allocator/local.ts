// Takes a server of this cluster, in its turn.
import { MAX_ANNOTATION_BYTES } from "../../shared/agones/metadata.ts";
import { MAX_SERVER_BYTES, MAX_SERVER_LABELS } from "../../shared/agones/server-size.ts";
import type { GameServer } from "../../shared/domain/entities.ts";
import { OverloadedError } from "../../shared/log/errors.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { replyOfKey } from "./keys.ts";
import { noCapacity } from "./no-capacity.ts";
import { type Place, Queue } from "./queue.ts";
import { type Reply, replyFor } from "./reply.ts";
import { InvalidRequestError } from "./request.ts";
import { offers } from "./rules/offers.ts";
import { MAX_SURVEY_STEPS } from "./rules/survey.ts";
import { stopping, Taker, type Wish } from "./taker.ts";

export interface Order extends Wish {
  /** On the monotonic clock. No waiting if it has passed. */
  waitUntilMs: number;
}

/** A waiter rests for about four times as long as its last survey took, so it cannot keep the allocator busy. */
const SURVEY_STEPS_PER_MS_OF_REST = 2_500;

const REFUSALS = {
  annotationsTooLarge: {
    path: "metadata.annotations",
    type: "FieldValueTooLong",
    message: `together with those of any matching server they exceed ${MAX_ANNOTATION_BYTES} bytes`,
  },
  serverTooLarge: {
    path: "metadata",
    type: "FieldValueTooLong",
    message: `with this and the list values, any matching server would exceed ${MAX_SERVER_BYTES} bytes or ${MAX_SERVER_LABELS} labels`,
  },
  tooMuchWork: {
    path: "gameServerSelectors",
    type: "FieldValueTooMany",
    message: `the search takes over ${MAX_SURVEY_STEPS} steps; use fewer selectors, or narrow them with matchLabels`,
  },
} as const;

export class LocalAllocator {
  readonly #context: ServiceContext;
  readonly #queue = new Queue();
  readonly #taker: Taker;
  readonly #unlisten: (() => void)[];

  constructor(context: ServiceContext) {
    this.#context = context;
    this.#taker = new Taker(context, this.#queue);
    const { reader, clock } = context;
    // Built now, so that the first request does not pay for it.
    reader.state.index(offers);
    this.#unlisten = [
      reader.onRecord.add((record) => {
        this.#taker.contention.observe(reader.state, record, clock.monotonic());
        this.#queue.observe(record);
      }),
      reader.onCurrent.add((current) => current && this.#queue.wakeHeads()),
    ];
  }

  /** Sends the waiters and the long searches away, so that they can try another replica. Other calls finish. */
  stop(): void {
    this.#taker.isStopping = true;
    this.#queue.wakeAll();
    for (const unlisten of this.#unlisten) unlisten();
  }

  async take(order: Order): Promise<Reply> {
    const { clock, reader, settings } = this.#context;
    const { input, use, signal, waitUntilMs } = order;
    const place = this.#queue.arrive(input, use?.key);
    const wake = () => place.wake();
    const waitMs = waitUntilMs - clock.monotonic();
    let waits = waitMs > 0;
    const endWait = () => {
      waits = false;
      wake();
    };
    const clearTimer = waits ? clock.after(waitMs, endWait) : undefined;
    const mustGoOn = () => !waits || signal.aborted || this.#taker.isStopping;
    signal.addEventListener("abort", wake);
    try {
      for (;;) {
        const { result, changes, position, surveySteps } = await this.#taker.try(order, place);
        switch (result.is) {
          case "allocated":
            // As read back, not from the state, which later commits of the same record may have changed already.
            return replyFor(changes.findLast(({ event }) => event.entity === result.server)?.after as GameServer);
          case "annotationsTooLarge":
          case "serverTooLarge":
          case "tooMuchWork":
            throw new InvalidRequestError([REFUSALS[result.is]]);
          case "behind":
            if (this.#queue.has(result.ahead)) result.ahead.followers.add(place);
            else wake();
            result.ahead.wake();
            break;
          case "noCapacity":
            if (!waits) throw noCapacity(await this.#taker.explain(input));
            place.releaseFollowers();
            break;
          default:
            return replyOfKey(result);
        }
        if (waits && !this.#queue.has(place)) {
          const limit = settings["allocator.maxWaiting"];
          if (this.#queue.size >= limit)
            throw new OverloadedError(`${limit} requests are waiting for capacity already`);
          this.#queue.join(place);
          if (position !== reader.state.position) wake();
        }
        if (surveySteps > 0) await this.#rest(place, surveySteps / SURVEY_STEPS_PER_MS_OF_REST, mustGoOn);
        if (!this.#taker.isStopping) await place.sleep();
        if (this.#taker.isStopping) throw stopping();
      }
    } finally {
      clearTimer?.();
      signal.removeEventListener("abort", wake);
      this.#queue.leave(place);
    }
  }

  /** A reason to try again that comes meanwhile is kept for afterwards. */
  async #rest(place: Place, restMs: number, mustGoOn: () => boolean): Promise<void> {
    let isOver = false;
    const clearTimer = this.#context.clock.after(restMs, () => {
      isOver = true;
      place.stir();
    });
    while (!isOver && !mustGoOn()) await place.nextStir();
    clearTimer();
  }
}
