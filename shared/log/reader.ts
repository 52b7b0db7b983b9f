import type { Logger } from "pino";
import { State } from "../domain/state.ts";
import { type Clock, sleep } from "../support/clock.ts";
import { deferred } from "../support/deferred.ts";
import { messageOf } from "../support/errors.ts";
import { Listeners } from "../support/listeners.ts";
import { LogDamagedError, NewerFormatError, UnavailableError, withAdvice } from "./errors.ts";
import { type FoldedRecord, foldRecord } from "./fold.ts";
import { refuseIfTrimmed } from "./history.ts";
import type { Head, Log } from "./log.ts";
import { decodeRecord } from "./record.ts";
import type { Witness } from "./witness.ts";

export interface ReaderOptions {
  log: Log;
  clock: Clock;
  logger: Logger;
  /** The newest stored state of this log from which the rest can be read, if there is one. */
  loadSnapshot?(head: Head): Promise<State | undefined>;
  /** A record that was read before this process began. */
  witness?: Witness;
  /** Throws on damage that the head does not show. It runs each time the log is taken up. */
  check?(): Promise<void>;
}

const RETRY_MS = 250;
/** A stream that has just changed leader or restarted can look short or absent for a moment. */
const DAMAGE_MUST_LAST_MS = 3_000;

interface Waiter {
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
  /** `current` changed. Whoever keeps something in step with the state looks at all of it when this says true. */
  readonly onCurrent = new Listeners<boolean>();
  readonly onDamage = new Listeners<void>();
  readonly #options: ReaderOptions;
  readonly #stopping = new AbortController();
  readonly #waiters = new Set<Waiter>();
  #state: State | undefined;
  #current = false;
  #damage: LogDamagedError | undefined;
  #newer: NewerFormatError | undefined;
  #running: Promise<void> | undefined;

  constructor(options: ReaderOptions) {
    this.#options = options;
    this.log = options.log;
  }

  /** Do not keep it across an `await`: a reload replaces it. */
  get state(): State {
    if (!this.#state) throw new UnavailableError("the log has not been read yet");
    return this.#state;
  }

  /** Connected to the log and caught up with it. */
  get current(): boolean {
    return this.#current;
  }

  get damage(): LogDamagedError | undefined {
    return this.#damage;
  }

  /** It has met what only a newer release can read. */
  get newer(): NewerFormatError | undefined {
    return this.#newer;
  }

  /** Why it has stopped for good. */
  get failure(): Error | undefined {
    return this.#damage ?? this.#newer;
  }

  /** Resolves once caught up, however long the log is away. Rejects on a failure, or if stopped first. */
  async start(): Promise<void> {
    const { promise, resolve, reject } = deferred();
    const unlisten = this.onCurrent.add(() => resolve());
    this.#running = this.#run().finally(() => reject(this.#whyNotCurrent()));
    await promise.finally(unlisten);
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
  }

  /** For damage that only a service can see. */
  condemn(cause: string): void {
    if (this.failure) return;
    this.#damage = withAdvice(cause);
    this.#stopping.abort();
    this.#setCurrent(false);
    this.#options.logger.fatal(
      { cause: this.#damage.message },
      "the log is damaged; nothing more is decided or deleted",
    );
    this.onDamage.emit();
  }

  #stopAt(newer: NewerFormatError): void {
    this.#newer = newer;
    this.#setCurrent(false);
    this.#options.logger.fatal({ cause: newer.message }, "the log needs a newer release; nothing more is decided");
  }

  /** Resolves once `state` holds everything that was acknowledged before the call. */
  async catchUp(): Promise<Head> {
    if (!this.#current) throw this.#whyNotCurrent();
    const head = await this.log.head().catch((error: unknown) => {
      throw new UnavailableError(`the log did not answer: ${messageOf(error)}`);
    });
    if (head.logId !== this.state.logId) throw new UnavailableError("the log was replaced by another");
    await this.reach(head.position);
    return head;
  }

  /** Resolves once `state` is at `position` or later. Rejects if the feed breaks first. */
  reach(position: number): Promise<void> {
    if (!this.#current) return Promise.reject(this.#whyNotCurrent());
    if (this.state.position >= position) return Promise.resolve();
    return new Promise((resolve, reject) => this.#waiters.add({ position, resolve, reject }));
  }

  #whyNotCurrent(): Error {
    return this.failure ?? new UnavailableError("the log is out of reach");
  }

  async #run(): Promise<void> {
    const { clock, logger } = this.#options;
    const { signal } = this.#stopping;
    let doubtedSinceMs: number | undefined;
    let complained = false;
    while (!signal.aborted) {
      try {
        await this.#follow(await this.#checkedHead());
      } catch (error) {
        if (error instanceof NewerFormatError) return this.#stopAt(error);
        if (this.#current) [doubtedSinceMs, complained] = [undefined, false];
        if (error instanceof LogDamagedError) {
          doubtedSinceMs ??= clock.monotonic();
          if (clock.monotonic() - doubtedSinceMs >= DAMAGE_MUST_LAST_MS) return this.condemn(error.message);
        } else {
          // Time in which the log gave no answer is no evidence against it.
          doubtedSinceMs = undefined;
        }
        if (!complained && !signal.aborted) logger.warn({ cause: messageOf(error) }, "cannot read the log; retrying");
        complained = true;
      }
      this.#setCurrent(false);
      await sleep(clock, RETRY_MS, signal);
    }
  }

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
    if (!known || known.position + 1 < head.first) {
      const state = (await this.#options.loadSnapshot?.(head)) ?? new State(head.logId);
      if (state.position + 1 < head.first) {
        // The snapshots that `head` called for may have gone with a later trim.
        await refuseIfTrimmed(this.log, head.first);
        throw new LogDamagedError(`the log starts at position ${head.first}, and no snapshot covers what came before`);
      }
      this.#state = state;
      if (state.position > 0) this.#options.logger.info({ position: state.position }, "loaded a snapshot");
      if (known) this.onReload.emit();
      // The snapshot may be newer than `head`. If it is newer than the log, the log has lost records.
      if (state.position > 0) return this.#checkedHead();
    }
    return head;
  }

  async #follow(head: Head): Promise<void> {
    const { state } = this;
    const witness = this.#options.witness?.logId === state.logId ? this.#options.witness : undefined;
    // The last record is read again: a log that lost its tail and grew back has another one there.
    let unconfirmed = state.position >= head.first;
    const from = unconfirmed ? state.position : state.position + 1;
    if (!unconfirmed && state.position >= head.position) this.#setCurrent(true);
    for await (const stored of this.log.follow(from, this.#stopping.signal)) {
      if (stored.position > state.position + 1) await refuseIfTrimmed(this.log, state.position + 1);
      const record = decodeRecord(stored);
      if (record.position === witness?.position && record.id !== witness.recordId) {
        throw new LogDamagedError(`the record at position ${record.position} is not the one that the witness saw`);
      }
      if (unconfirmed && record.position === state.position) {
        if (record.id !== state.recordId) {
          throw new LogDamagedError(`the record at position ${record.position} is not the one that was read earlier`);
        }
      } else {
        this.#announce(foldRecord(state, record));
      }
      unconfirmed = false;
      if (state.position >= head.position) this.#setCurrent(true);
    }
  }

  #announce(record: FoldedRecord): void {
    this.onRecord.emit(record);
    for (const waiter of this.#waiters) {
      if (waiter.position > record.position) continue;
      this.#waiters.delete(waiter);
      waiter.resolve();
    }
  }

  #setCurrent(current: boolean): void {
    if (this.#current === current || (current && this.#damage)) return;
    this.#current = current;
    if (!current) {
      for (const waiter of this.#waiters) waiter.reject(this.#whyNotCurrent());
      this.#waiters.clear();
    }
    this.onCurrent.emit(current);
  }
}
