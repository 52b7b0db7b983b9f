import type { Logger } from "pino";
import { State } from "../domain/state.ts";
import { deferred, Listeners } from "../support/async.ts";
import { type Clock, sleep } from "../support/clock.ts";
import { messageOf } from "../support/errors.ts";
import { LogDamagedError, NewerFormatError, recoverableDamageError, UnavailableError } from "./errors.ts";
import { type FoldedRecord, foldRecord } from "./fold.ts";
import { throwIfTrimmed } from "./history.ts";
import type { Head, Log } from "./log.ts";
import { RECORDS_AHEAD, ReadPace } from "./read-pacing.ts";
import { decodeRecord } from "./record.ts";
import type { Witness } from "./witness.ts";

export interface ReaderOptions {
  log: Log;
  clock: Clock;
  logger: Logger;
  /** The newest stored state of this log from which the rest can be read, if there is one. */
  loadSnapshot?(head: Head): Promise<State | undefined>;
  /** A record that was read before this process began, and which the log must still hold. */
  witness?: Witness;
  /** Throws on damage that the head does not show. It runs each time the reader starts or resumes following. */
  check?(): Promise<void>;
  /** Lets it fall a second behind during a burst of allocations, for as long as nothing waits for it. */
  mayPause?: boolean;
}

const RETRY_MS = 250;
/** A stream that has just changed leader or restarted can look short or absent for a moment. */
const DAMAGE_MUST_LAST_MS = 3_000;

interface PositionWaiter {
  position: number;
  resolve(): void;
  reject(error: Error): void;
}

/** Follows the log for ever and folds it into `state`. It stops for good at damage, or at a newer release's record. */
export class Reader {
  readonly log: Log;
  /** Each record, after it is folded, history included. Effects must wait for `current`. */
  readonly onRecord = new Listeners<FoldedRecord>();
  /** `state` was replaced by a snapshot, so records were skipped. */
  readonly onReload = new Listeners<void>();
  /** `current` changed. When it becomes true, a reconciler must look at the whole state again. */
  readonly onCurrent = new Listeners<boolean>();
  readonly onDamage = new Listeners<void>();
  readonly #options: ReaderOptions;
  readonly #stopping = new AbortController();
  readonly #waiters = new Set<PositionWaiter>();
  readonly #pace: ReadPace | undefined;
  #state: State | undefined;
  #current = false;
  #damage: LogDamagedError | undefined;
  #newer: NewerFormatError | undefined;
  #running: Promise<void> | undefined;

  constructor(options: ReaderOptions) {
    this.#options = options;
    this.log = options.log;
    this.#pace = options.mayPause ? new ReadPace(options.log, options.clock) : undefined;
  }

  /** Do not keep it across an `await`: a reload replaces it. */
  get state(): State {
    if (!this.#state) throw new UnavailableError("the log has not been read yet");
    return this.#state;
  }

  /** Whether it is connected to the log and, but for a pause, caught up with it. */
  get current(): boolean {
    return this.#current;
  }

  /** Whether `state` is behind the log because of a pause. `catchUp` ends that. */
  get isPaused(): boolean {
    return this.#pace?.isBehind(this.#state?.position ?? 0) ?? false;
  }

  get damage(): LogDamagedError | undefined {
    return this.#damage;
  }

  /** Set once it has met something that only a newer release can read. */
  get newer(): NewerFormatError | undefined {
    return this.#newer;
  }

  /** Why it has stopped for good, if it has. */
  get failure(): Error | undefined {
    return this.#damage ?? this.#newer;
  }

  /** Resolves once caught up, however long the log is away. Rejects on a failure, or if stopped first. */
  async start(): Promise<void> {
    const { promise, resolve, reject } = deferred();
    const unsubscribe = this.onCurrent.add(() => resolve());
    this.#running = this.#run().finally(() => reject(this.#notCurrentError()));
    await promise.finally(unsubscribe);
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    this.bePrompt();
    await this.#running;
  }

  /** Stops for good, as the log is damaged. A service calls it for damage that only that service can see. */
  reportDamage(cause: string): void {
    if (this.failure) return;
    this.#damage = recoverableDamageError(cause);
    this.#stopping.abort();
    this.#setCurrent(false);
    this.#options.logger.fatal(
      { cause: this.#damage.message },
      "the log is damaged; nothing more is decided or deleted",
    );
    this.onDamage.emit();
  }

  #stopAtNewerFormat(newer: NewerFormatError): void {
    this.#newer = newer;
    this.#setCurrent(false);
    this.#options.logger.fatal({ cause: newer.message }, "the log needs a newer release; nothing more is decided");
  }

  /** Says that something waits for the next records, so that the reader does not pause for now. */
  bePrompt(): void {
    this.#pace?.bePrompt();
  }

  /** Resolves once `state` holds everything that was acknowledged before the call. */
  async catchUp(): Promise<Head> {
    if (!this.#current) throw this.#notCurrentError();
    this.bePrompt();
    const head = await this.log.head().catch((error: unknown) => {
      throw new UnavailableError(`the log did not answer: ${messageOf(error)}`);
    });
    if (head.logId !== this.state.logId) throw new UnavailableError("the log was replaced by another");
    await this.reach(head.position);
    return head;
  }

  /** Resolves once `state` is at `position` or later. Rejects if the feed breaks first. */
  reach(position: number): Promise<void> {
    if (!this.#current) return Promise.reject(this.#notCurrentError());
    if (this.state.position >= position) return Promise.resolve();
    this.bePrompt();
    return new Promise((resolve, reject) => this.#waiters.add({ position, resolve, reject }));
  }

  #notCurrentError(): Error {
    return this.failure ?? new UnavailableError("the log is out of reach");
  }

  async #run(): Promise<void> {
    const { clock, logger } = this.#options;
    const { signal } = this.#stopping;
    let damageSeenSinceMs: number | undefined;
    let hasWarned = false;
    while (!signal.aborted) {
      try {
        await this.#follow(await this.#checkedHead());
      } catch (error) {
        if (error instanceof NewerFormatError) return this.#stopAtNewerFormat(error);
        if (this.#current) {
          // The last attempt caught up, so this failure starts a new series.
          damageSeenSinceMs = undefined;
          hasWarned = false;
        }
        if (error instanceof LogDamagedError) {
          damageSeenSinceMs ??= clock.monotonic();
          if (clock.monotonic() - damageSeenSinceMs >= DAMAGE_MUST_LAST_MS) return this.reportDamage(error.message);
        } else {
          // Time in which the log gave no answer is no evidence against it.
          damageSeenSinceMs = undefined;
        }
        if (!hasWarned && !signal.aborted) logger.warn({ cause: messageOf(error) }, "cannot read the log; retrying");
        hasWarned = true;
      }
      this.#setCurrent(false);
      await sleep(clock, RETRY_MS, signal);
    }
  }

  /** Returns the head, once it agrees with what was read before and there is a state from which to read on. */
  async #checkedHead(): Promise<Head> {
    const head = await this.log.head();
    const known = this.#state;
    if (known && known.logId !== head.logId) {
      throw new LogDamagedError(`the log was replaced: its id is ${head.logId}, and was ${known.logId}`);
    }
    if (known && known.position > head.position) {
      throw new LogDamagedError(`the log ends at position ${head.position}, but ${known.position} was read earlier`);
    }
    await this.#options.check?.();
    const canReadOn = known !== undefined && known.position + 1 >= head.first;
    if (canReadOn) return head;

    const state = (await this.#options.loadSnapshot?.(head)) ?? new State(head.logId);
    if (state.position + 1 < head.first) {
      // A trim since `head` was read may have removed the snapshots that fitted it. That is not damage.
      await throwIfTrimmed(this.log, head.first);
      throw new LogDamagedError(`the log starts at position ${head.first}, and no snapshot covers what came before`);
    }
    this.#state = state;
    if (state.position > 0) this.#options.logger.info({ position: state.position }, "loaded a snapshot");
    if (known) this.onReload.emit();
    // The snapshot may be newer than `head`, so check again. If it is newer than the log, the log has lost records.
    return state.position > 0 ? this.#checkedHead() : head;
  }

  async #follow(head: Head): Promise<void> {
    const { state } = this;
    const witness = this.#options.witness?.logId === state.logId ? this.#options.witness : undefined;
    // The last record is read again: a log that lost its tail and grew back has another one there.
    let rereadsLast = state.position >= head.first;
    const from = rereadsLast ? state.position : state.position + 1;
    if (!rereadsLast && state.position >= head.position) this.#setCurrent(true);
    const pace = this.#pace;
    for await (const stored of this.log.follow(from, this.#stopping.signal, pace && RECORDS_AHEAD)) {
      if (stored.position > state.position + 1) await throwIfTrimmed(this.log, state.position + 1);
      const record = decodeRecord(stored);
      if (record.position === witness?.position && record.id !== witness.recordId) {
        throw new LogDamagedError(`the record at position ${record.position} is not the one that the witness saw`);
      }
      if (rereadsLast && record.position === state.position) {
        if (record.id !== state.recordId) {
          throw new LogDamagedError(`the record at position ${record.position} is not the one that was read earlier`);
        }
      } else {
        const folded = foldRecord(state, record);
        this.#notify(folded);
        if (pace?.observe(folded) && this.#current && this.#waiters.size === 0) await pace.pause();
      }
      rereadsLast = false;
      if (state.position >= head.position) this.#setCurrent(true);
    }
  }

  #notify(record: FoldedRecord): void {
    this.onRecord.emit(record);
    for (const waiter of this.#waiters) {
      if (waiter.position > record.position) continue;
      this.#waiters.delete(waiter);
      waiter.resolve();
    }
  }

  #setCurrent(current: boolean): void {
    if (this.#current === current) return;
    if (current && this.#damage) return;
    this.#current = current;
    if (!current) {
      for (const waiter of this.#waiters) waiter.reject(this.#notCurrentError());
      this.#waiters.clear();
    }
    this.onCurrent.emit(current);
  }
}
