import { randomBytes } from "node:crypto";
import type { Logger } from "pino";
import type { Change } from "../domain/evolve/evolve.ts";
import { EXPIRY_LEVEL, needsLevel } from "../domain/format.ts";
import { levelOfRecord } from "../domain/raise-format.ts";
import type { Rule } from "../domain/rule.ts";
import type { StateView } from "../domain/state.ts";
import type { CancelSignal } from "../support/async.ts";
import { type Clock, sleep } from "../support/clock.ts";
import { UserError } from "../support/errors.ts";
import { ClockCheck } from "./clock-check.ts";
import { type CommitHeader, type Decided, decide } from "./decide.ts";
import { deliver } from "./delivery.ts";
import { CommitTooLargeError, OutcomeUnknownError, OverloadedError, UnavailableError } from "./errors.ts";
import { assumeCommit, type FoldedRecord } from "./fold.ts";
import { isLogTimeAhead, MAX_CLOCK_SKEW_MS, timeToDecide } from "./log-time.ts";
import type { Reader } from "./reader.ts";
import { encodeCommit, encodeRecord } from "./record.ts";
import { BackgroundPace, BatchWindow, CONFLICT_BACKOFF_MS, ConflictBackoff } from "./write-pacing.ts";

export interface WriterOptions {
  reader: Reader;
  /** The service's name, logged with each commit. */
  by: string;
  clock: Clock;
  logger: Logger;
  /** The prefix of every commit id, so no two writers may ever share one. It is random unless given. */
  instance?: string;
}

export interface CallOptions {
  /** Aborting before the commit is sent commits nothing. */
  signal?: CancelSignal;
  timeoutMs?: number;
  /** If false, an answer that commits nothing may come from a state that is a moment old. */
  catchUp?: boolean;
  /** No client is waiting for it, so under load it may wait up to 100 ms to share a record. */
  isBackground?: boolean;
}

export interface CommitOutcome<Result> {
  result: Result;
  /** What the commit did, as read back from the log. Empty if there was nothing to commit. */
  changes: Change[];
  position: number;
}

export const MAX_WAITING_CALLS = 10_000;
const DEFAULT_TIMEOUT_MS = 10_000;
const RETRY_MS = 250;
/** A record is closed at these sizes. A larger commit gets a record of its own. */
const MAX_BATCH_BYTES = 512 * 1024;
const MAX_BATCH_COMMITS = 1_000;
const RECORD_ENVELOPE_BYTES = 256;

interface PendingCall {
  /** Calls are numbered in order of arrival. */
  serial: number;
  catchUp: boolean;
  isBackground: boolean;
  /** How many of its commits have been void. */
  attempt: number;
  /** Its commit has been sent, and may count. */
  sent: boolean;
  decide(state: StateView, header: CommitHeader): Decided<unknown>;
  resolve(outcome: CommitOutcome<unknown>): void;
  reject(error: unknown): void;
}

/** The commits that will share the next record. */
interface Batch {
  now: number;
  format: number;
  commits: { call: PendingCall; result: unknown; json: string }[];
  /** Some call commits nothing, and the state has not been checked against the head since that call was made. */
  needsCatchUp: boolean;
}

/**
 * Turns calls into commits, with one record in flight. The calls that arrive meanwhile are decided in order, each on
 * top of the one before, and share the next record. A call is answered only when its commit has been read back as
 * counted, and is decided again if it was void.
 */
export class Writer {
  readonly #options: WriterOptions;
  readonly #instance: string;
  readonly #conflictBackoff = new ConflictBackoff((id) => id.startsWith(`${this.#instance}.`));
  readonly #batchWindow: BatchWindow;
  readonly #backgroundPace: BackgroundPace;
  readonly #clockCheck: ClockCheck;
  readonly #stopping = new AbortController();
  readonly #subscriptions: (() => void)[];
  /** In order of arrival, those in flight included. */
  readonly #calls = new Set<PendingCall>();
  #lastSerial = 0;
  #lastId = 0;
  /** The state is known to hold everything acknowledged before the calls up to this serial were made. */
  #caughtUpThrough = 0;
  #clockProblem: string | undefined;
  /** What was last logged about the clocks, so that it is logged once. */
  #lastClockMessage: string | undefined;
  #running: Promise<void> | undefined;
  #interruptPause = () => {};

  constructor(options: WriterOptions) {
    this.#options = options;
    this.#instance = options.instance ?? randomBytes(9).toString("base64url");
    const { reader, clock } = options;
    this.#batchWindow = new BatchWindow(clock);
    this.#backgroundPace = new BackgroundPace(clock);
    this.#clockCheck = new ClockCheck(clock);
    this.#subscriptions = [
      reader.onRecord.add((record) => {
        if (reader.current) this.#conflictBackoff.observe(reader.state, record, clock.monotonic());
        if (this.#calls.size > 0) reader.bePrompt();
        this.#interruptPause();
      }),
      reader.onCurrent.add(() => this.#interruptPause()),
    ];
  }

  /** The calls that have not been answered, those in flight included. */
  get backlog(): number {
    return this.#calls.size;
  }

  /** Why the writer is not deciding, or undefined if it is. */
  get notReadyReason(): string | undefined {
    const { reader } = this.#options;
    if (reader.damage) return `the log is damaged: ${reader.damage.message}`;
    if (reader.newer) return reader.newer.message;
    if (reader.log.notReadyReason) return reader.log.notReadyReason;
    if (!reader.current) return "the log is out of reach";
    return this.#clockProblem;
  }

  /** Rejects with one of the errors of `errors.ts`, which say whether anything may have been committed. */
  commit<Input, Result>(
    rule: Rule<Input, Result>,
    input: Input,
    options: CallOptions = {},
  ): Promise<CommitOutcome<Result>> {
    const { signal, timeoutMs = DEFAULT_TIMEOUT_MS, catchUp = true, isBackground = false } = options;
    return new Promise((resolve, reject) => {
      if (this.#stopping.signal.aborted) throw new UnavailableError("the service is stopping");
      if (signal?.aborted) throw new UnavailableError("the call was cancelled");
      if (this.#calls.size >= MAX_WAITING_CALLS) throw new OverloadedError(`${MAX_WAITING_CALLS} calls are waiting`);
      const cancel = () => this.#abandon(call, "the call was cancelled");
      const clearTimer = this.#options.clock.after(timeoutMs, () => {
        this.#abandon(call, this.notReadyReason ?? `the log did not answer within ${timeoutMs} ms`);
      });
      const finish = () => {
        this.#calls.delete(call);
        clearTimer();
        signal?.removeEventListener("abort", cancel);
      };
      const call: PendingCall = {
        serial: ++this.#lastSerial,
        catchUp,
        isBackground,
        attempt: 0,
        sent: false,
        decide(state, header) {
          const decided = decide(state, rule, input, header);
          const { name, level = 1 } = rule;
          if (decided.commit && level > state.level) throw new UserError(needsLevel(name, level));
          return decided;
        },
        resolve(outcome) {
          finish();
          resolve(outcome as CommitOutcome<Result>);
        },
        reject(error) {
          finish();
          reject(error);
        },
      };
      signal?.addEventListener("abort", cancel);
      this.#calls.add(call);
      this.#options.reader.bePrompt();
      this.#interruptPause();
      this.#running ??= this.#run();
    });
  }

  /** Gives the calls under way `graceMs` to finish. */
  async stop(graceMs = 2_000): Promise<void> {
    const cancel = this.#options.clock.after(graceMs, () => this.#halt());
    await this.#running;
    cancel();
    this.#halt();
  }

  #halt(): void {
    this.#abandonAll("the service is stopping");
    this.#stopping.abort();
    this.#interruptPause();
    for (const unsubscribe of this.#subscriptions) unsubscribe();
  }

  #abandon(call: PendingCall, reason: string): void {
    if (call.sent) call.reject(new OutcomeUnknownError(`${reason}; the change may still take effect`));
    else call.reject(new UnavailableError(reason));
  }

  #abandonAll(reason: string): void {
    for (const call of this.#calls) this.#abandon(call, reason);
  }

  async #run(): Promise<void> {
    const { reader, clock } = this.#options;
    do {
      // This lets the calls that are already on their way share the record.
      await sleep(clock, 0);
      await this.#batchWindow.wait(this.#calls);
      const delayMs = this.#backgroundPace.delayMs(this.#calls);
      if (reader.failure) this.#abandonAll(this.notReadyReason ?? "");
      else if (!reader.current) await this.#pause(RETRY_MS);
      else if (reader.isPaused || this.#clockCheck.needsMeasurement || this.#clockProblem) await this.#catchUp();
      else if (delayMs > 0) await this.#pause(delayMs);
      else await this.#processBatch();
    } while (this.#hasWork());
    this.#running = undefined;
  }

  #hasWork(): boolean {
    if (this.#calls.size > 0) return true;
    // A skewed clock is watched even without calls, since a service that is not ready is sent none.
    return this.#clockProblem !== undefined && !this.#options.reader.failure && !this.#stopping.signal.aborted;
  }

  async #processBatch(): Promise<void> {
    const { state } = this.#options.reader;
    const batch = state.tentatively(() => this.#decideBatch());
    if (batch.commits.length > 0) await this.#send(batch);
    else if (batch.needsCatchUp) await this.#catchUp();
    else if (this.#calls.size > 0) await this.#pause(CONFLICT_BACKOFF_MS);
  }

  /** Decides the waiting calls in order. It applies each commit to the state, so it must run inside `tentatively`. */
  #decideBatch(): Batch {
    const { reader, clock, by } = this.#options;
    const { state } = reader;
    const now = timeToDecide(clock, state);
    const batch: Batch = { now, format: state.level, commits: [], needsCatchUp: false };
    const maxBytes = reader.log.maxRecordBytes - RECORD_ENVELOPE_BYTES;
    let bytes = 0;
    for (const call of this.#calls) {
      try {
        const id = `${this.#instance}.${this.#nextId()}`;
        const { commit, result } = call.decide(state, { id, by, now, attempt: call.attempt });
        if (!commit) {
          // The answer could rest on an earlier commit that turns out void. So the call waits for the next batch.
          if (batch.commits.length > 0) continue;
          if (call.catchUp && call.serial > this.#caughtUpThrough) batch.needsCatchUp = true;
          else call.resolve({ result, changes: [], position: state.position });
          continue;
        }
        if (this.#conflictBackoff.mustWait(commit, clock.monotonic())) continue;
        const json = encodeCommit(commit);
        // One more byte is for the comma between commits.
        const size = Buffer.byteLength(json) + 1;
        if (size > maxBytes) {
          throw new CommitTooLargeError(`the change takes ${size} bytes in the log; the limit is ${maxBytes}`);
        }
        if (batch.commits.length > 0 && bytes + size > Math.min(maxBytes, MAX_BATCH_BYTES)) break;
        assumeCommit(state, commit);
        bytes += size;
        batch.commits.push({ call, result, json });
        if (batch.commits.length === MAX_BATCH_COMMITS) break;
      } catch (error) {
        call.reject(error);
      }
    }
    batch.format = levelOfRecord(state);
    return batch;
  }

  #nextId(): string {
    this.#lastId += 1;
    return this.#lastId.toString(36);
  }

  async #send({ now, format, commits }: Batch): Promise<void> {
    const { reader, clock, logger } = this.#options;
    const id = `${this.#instance}.r${this.#nextId()}`;
    const { logId, level } = reader.state;
    const envelope = { format, log: logId, id, now, skewMs: this.#clockCheck.streamSkewMs };
    const encodedCommits = commits.map(({ json }) => json);
    const data = encodeRecord(envelope, encodedCommits);
    for (const { call } of commits) call.sent = true;
    const withdrawal = () => {
      const isAwaited = commits.some(({ call }) => this.#calls.has(call));
      return isAwaited ? undefined : encodeRecord({ ...envelope, format: level }, []);
    };
    const coveredSerial = this.#lastSerial;
    const sentMs = clock.monotonic();
    const record = await deliver(id, data, { reader, clock, logger, withdrawal, signal: this.#stopping.signal });
    if (record) {
      this.#caughtUpThrough = coveredSerial;
      this.#batchWindow.open(commits.length);
      this.#backgroundPace.countRecord(record);
      const isStampOff = Math.abs(this.#clockCheck.distanceOf(record.timeMs, sentMs)) > MAX_CLOCK_SKEW_MS;
      if (record.expired || isStampOff) this.#clockCheck.requestMeasurement();
    }
    this.#answerCalls(commits, record);
  }

  /** A call whose commit was void stays in the queue, to be decided again. */
  #answerCalls(commits: Batch["commits"], record: FoldedRecord | undefined): void {
    for (const [index, { call, result }] of commits.entries()) {
      const folded = record?.commits[index];
      if (!record || !folded) {
        this.#abandon(call, this.notReadyReason ?? "the commit could not be read back");
      } else if (folded.counted) {
        call.resolve({ result, changes: folded.changes, position: record.position });
      } else {
        call.sent = false;
        call.attempt += 1;
      }
    }
  }

  /** Reads up to the head of the log, and compares the clocks on the way. */
  async #catchUp(): Promise<void> {
    const { reader, clock } = this.#options;
    const coveredSerial = this.#lastSerial;
    const askedMs = clock.monotonic();
    const head = await reader.catchUp().catch(() => undefined);
    if (head) {
      this.#caughtUpThrough = coveredSerial;
      this.#clockCheck.measure(head.nowMs, askedMs);
      this.#reportClocks(clock.now() - head.nowMs);
    }
    if (!head || this.#clockProblem) await sleep(clock, RETRY_MS, this.#stopping.signal);
  }

  #reportClocks(skewMs: number): void {
    const { reader, clock, logger } = this.#options;
    const { state } = reader;
    this.#clockProblem = this.#clockCheck.notReadyReason(state.level);
    let message: string | undefined;
    if (this.#clockProblem) {
      message = `deciding nothing: ${this.#clockProblem}`;
    } else if (this.#clockCheck.streamSkewMs !== 0) {
      message = "the clock of NATS has jumped; deciding by this machine's";
    } else if (state.level < EXPIRY_LEVEL && isLogTimeAhead(clock, state)) {
      message = `a wrong stamp put the log's time ahead. ${needsLevel("Setting it back", EXPIRY_LEVEL)}`;
    }
    if (message && message !== this.#lastClockMessage) logger.error({ skewMs }, message);
    this.#lastClockMessage = message;
  }

  /** Waits until something happens that could change the next batch, or for `delayMs` at most. */
  #pause(delayMs: number): Promise<void> {
    return new Promise((resolve) => {
      const cancel = this.#options.clock.after(delayMs, () => this.#interruptPause());
      this.#interruptPause = () => {
        this.#interruptPause = () => {};
        cancel();
        resolve();
      };
    });
  }
}
