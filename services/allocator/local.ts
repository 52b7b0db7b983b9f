// Allocates a server of this cluster. A request that may wait for capacity is queued, and retried when it is woken.
import { MAX_ANNOTATION_BYTES } from "../../shared/agones/metadata.ts";
import { MAX_SERVER_BYTES, MAX_SERVER_LABELS } from "../../shared/agones/server-size.ts";
import type { GameServer } from "../../shared/domain/entities.ts";
import { OverloadedError } from "../../shared/log/errors.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { AllocationCommitter, type AttemptRequest, stoppingError } from "./committer.ts";
import type { DemandReporter } from "./demand-reporter.ts";
import { replyOfKey } from "./keys.ts";
import { noCapacityError, type Reply, replyFor } from "./reply.ts";
import { InvalidRequestError } from "./request.ts";
import { candidateIndex } from "./rules/candidate-index.ts";
import type { CountedCall } from "./rules/miss-counter.ts";
import { MAX_SCAN_STEPS } from "./rules/scan.ts";
import { type QueueEntry, WaitQueue } from "./wait-queue.ts";

export interface LocalRequest extends AttemptRequest {
  /** A time on the monotonic clock. If it has passed, the request does not wait. */
  waitUntilMs: number;
  counted: CountedCall;
}

/** A waiter backs off for about four times as long as its last scan took, so that it cannot keep the allocator busy. */
const SCAN_STEPS_PER_MS_OF_BACKOFF = 2_500;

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
    message: `the search takes over ${MAX_SCAN_STEPS} steps; use fewer selectors, or narrow them with matchLabels`,
  },
} as const;

export class LocalAllocator {
  readonly #context: ServiceContext;
  readonly #demand: DemandReporter;
  readonly #queue = new WaitQueue();
  readonly #committer: AllocationCommitter;
  readonly #unsubscribes: (() => void)[];

  constructor(context: ServiceContext, demand: DemandReporter) {
    this.#context = context;
    this.#demand = demand;
    this.#committer = new AllocationCommitter(context, this.#queue);
    const { reader, clock } = context;
    // The index is built now, so that the first request does not pay for it.
    reader.state.index(candidateIndex);
    this.#unsubscribes = [
      reader.onRecord.add((record) => {
        this.#committer.contention.observe(reader.state, record, clock.monotonic());
        this.#queue.observe(record);
        if (this.#queue.size > 0) reader.bePrompt();
      }),
      reader.onCurrent.add((isCurrent) => {
        if (isCurrent) this.#queue.wakeHeads();
      }),
    ];
  }

  /** Refuses the waiters and the long searches, so that their callers can try another replica. Other calls finish. */
  stop(): void {
    this.#committer.isStopping = true;
    this.#queue.wakeAll();
    for (const unsubscribe of this.#unsubscribes) unsubscribe();
  }

  async allocate(request: LocalRequest): Promise<Reply> {
    const { clock } = this.#context;
    const { input, use, signal, waitUntilMs, counted } = request;
    const entry = this.#queue.createEntry(input, use?.key);
    const wake = () => entry.wake();
    const waitMs = waitUntilMs - clock.monotonic();
    let mayWait = waitMs > 0;
    const endWait = () => {
      mayWait = false;
      wake();
    };
    const clearTimer = mayWait ? clock.after(waitMs, endWait) : undefined;
    const mustFinish = () => !mayWait || signal.aborted || this.#committer.isStopping;
    signal.addEventListener("abort", wake);
    try {
      for (;;) {
        const { result, changes, position, scanSteps } = await this.#committer.attempt(request, entry);
        switch (result.is) {
          case "allocated": {
            this.#demand.allocated(counted, input, changes[0]?.before as GameServer);
            // The reply shows the server as this commit left it. Later commits may have changed the state already.
            const lastChange = changes.findLast(({ event }) => event.entity === result.server);
            return replyFor(lastChange?.after as GameServer);
          }
          case "annotationsTooLarge":
          case "serverTooLarge":
          case "tooMuchWork":
            throw new InvalidRequestError([REFUSALS[result.is]]);
          case "behindWaiter":
            this.#standBehind(result.waiter, entry);
            break;
          case "noCapacity":
            this.#demand.missed(counted, input);
            if (!mayWait) throw noCapacityError(await this.#committer.explainNoCapacity(input));
            entry.wakeFollowers();
            break;
          default:
            return replyOfKey(result);
        }
        if (mayWait && !this.#queue.has(entry)) this.#joinQueue(entry, position);
        if (scanSteps > 0) await this.#backOff(entry, scanSteps / SCAN_STEPS_PER_MS_OF_BACKOFF, mustFinish);
        if (!this.#committer.isStopping) await entry.sleepUntilWoken();
        if (this.#committer.isStopping) throw stoppingError();
      }
    } finally {
      clearTimer?.();
      signal.removeEventListener("abort", wake);
      this.#queue.leave(entry);
    }
  }

  /** Lets an earlier waiter try first. `entry` is woken when that waiter has left, or has found nothing. */
  #standBehind(waiter: QueueEntry, entry: QueueEntry): void {
    if (this.#queue.has(waiter)) waiter.followers.add(entry);
    else entry.wake();
    waiter.wake();
  }

  #joinQueue(entry: QueueEntry, searchedAtPosition: number): void {
    const { reader, settings } = this.#context;
    const limit = settings["allocator.maxWaiting"];
    if (this.#queue.size >= limit) throw new OverloadedError(`${limit} requests are waiting for capacity already`);
    this.#queue.join(entry);
    // A record that came between the search and now could not wake this request, since it was not in the queue.
    if (searchedAtPosition !== reader.state.position) entry.wake();
  }

  /** If the request is woken meanwhile, it tries again once the back-off is over. */
  async #backOff(entry: QueueEntry, delayMs: number, mustFinish: () => boolean): Promise<void> {
    let isOver = false;
    const clearTimer = this.#context.clock.after(delayMs, () => {
      isOver = true;
      entry.notify();
    });
    while (!isOver && !mustFinish()) await entry.nextNotification();
    clearTimer();
  }
}
