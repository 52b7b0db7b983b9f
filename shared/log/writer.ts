import { randomBytes } from "node:crypto";
import type { Logger } from "pino";
import type { Change } from "../domain/evolve/evolve.ts";
import { EXPIRY_LEVEL, needsLevel } from "../domain/format.ts";
import { levelOfRecord } from "../domain/raise-format.ts";
import type { Rule } from "../domain/rule.ts";
import type { StateView } from "../domain/state.ts";
import type { CancelSignal } from "../support/cancellation.ts";
import { type Clock, sleep } from "../support/clock.ts";
import { UserError } from "../support/errors.ts";
import { BatchWindow } from "./batch-window.ts";
import { ClockCheck } from "./clock-check.ts";
import { CONFLICT_BACKOFF_MS, ConflictBackoff } from "./conflict-backoff.ts";
import { type CommitHeader, type Decided, decide } from "./decide.ts";
import { deliver } from "./delivery.ts";
import { CommitTooLargeError, OutcomeUnknownError, OverloadedError, UnavailableError } from "./errors.ts";
import { assumeCommit } from "./fold.ts";
import { isLogTimeAhead, MAX_CLOCK_SKEW_MS, timeToDecide } from "./log-time.ts";
import type { Reader } from "./reader.ts";
import { encodeCommit, encodeRecord } from "./record.ts";

export interface WriterOptions {
  reader: Reader;
  /** The service's name, logged with each commit. */
  by: string;
  clock: Clock;
  logger: Logger;
  /** Starts every commit id, so no two writers may ever share one. Random unless given. */
  instance?: string;
}

export interface CallOptions {
  /** Aborting before the commit is sent commits nothing. */
  signal?: CancelSignal;
  timeoutMs?: number;
  /** False lets an answer that commits nothing come from a state that may be a moment old. */
  catchUp?: boolean;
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
/** A record is closed at these sizes. A larger commit travels alone. */
const RECORD_BYTES = 512 * 1024;
const RECORD_COMMITS = 1_000;
const RECORD_ENVELOPE_BYTES = 256;

interface Call {
  serial: number;
  catchUp: boolean;
  attempt: number;
  sent: boolean;
  decide(state: StateView, occasion: CommitHeader): Decided<unknown>;
  resolve(outcome: CommitOutcome<unknown>): void;
  reject(error: unknown): void;
}

interface Round {
  now: number;
  format: number;
  commits: { call: Call; result: unknown; json: string }[];
  /** Some answer commits nothing, and the state has not been checked against the head since it was asked for. */
  needsHead: boolean;
}

/**
 * Turns calls into commits, with one record in flight. The calls that gather meanwhile are decided in order, each on
 * top of the one before, and share the next record. A call is answered only when its commit has been read back as
 * counted, and is decided again if it was void.
 */
export class Writer {
  readonly #options: WriterOptions;
  readonly #instance: string;
  readonly #courtesy = new ConflictBackoff((id) => id.startsWith(`${this.#instance}.`));
  readonly #gathering: BatchWindow;
  readonly #clocks: ClockCheck;
  readonly #stopping = new AbortController();
  readonly #unlisten: (() => void)[];
  /** In order of arrival, those in flight included. */
  readonly #calls = new Set<Call>();
  #lastSerial = 0;
  #lastId = 0;
  /** The state is known to hold everything acknowledged before the calls up to this serial were made. */
  #caughtUpThrough = 0;
  #clockProblem: string | undefined;
  #clockComplaint: string | undefined;
  #running: Promise<void> | undefined;
  #interruptPause = () => {};

  constructor(options: WriterOptions) {
    this.#options = options;
    this.#instance = options.instance ?? randomBytes(9).toString("base64url");
    const { reader, clock } = options;
    this.#gathering = new BatchWindow(clock);
    this.#clocks = new ClockCheck(clock);
    this.#unlisten = [
      reader.onRecord.add((record) => {
        if (reader.current) this.#courtesy.observe(reader.state, record, clock.monotonic());
        this.#interruptPause();
      }),
      reader.onCurrent.add(() => this.#interruptPause()),
    ];
  }

  /** The calls that have not been answered, those in flight included. */
  get backlog(): number {
    return this.#calls.size;
  }

  /** Why it is not deciding, if it is not. */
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
    const { signal, timeoutMs = DEFAULT_TIMEOUT_MS, catchUp = true } = options;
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
      const call: Call = {
        serial: ++this.#lastSerial,
        catchUp,
        attempt: 0,
        sent: false,
        decide(state, occasion) {
          const decided = decide(state, rule, input, occasion);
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
    for (const call of this.#calls) this.#abandon(call, "the service is stopping");
    this.#stopping.abort();
    this.#interruptPause();
    for (const stop of this.#unlisten) stop();
  }

  #abandon(call: Call, why: string): void {
    call.reject(
      call.sent ? new OutcomeUnknownError(`${why}; the change may still take effect`) : new UnavailableError(why),
    );
  }

  async #run(): Promise<void> {
    const { reader, clock } = this.#options;
    do {
      // Lets the calls that are already on their way share the record.
      await sleep(clock, 0);
      await this.#gathering.wait(this.#calls);
      if (reader.failure) for (const call of this.#calls) this.#abandon(call, this.notReadyReason ?? "");
      else if (!reader.current) await this.#pause(RETRY_MS);
      else if (this.#clocks.isDue || this.#clockProblem) await this.#catchUp();
      else await this.#playRound();
      // A skewed clock is watched even without calls, since a service that is not ready is sent none.
    } while (this.#calls.size > 0 || (this.#clockProblem && !reader.failure && !this.#stopping.signal.aborted));
    this.#running = undefined;
  }

  async #playRound(): Promise<void> {
    const { state } = this.#options.reader;
    const round = state.tentatively(() => this.#decideRound());
    if (round.commits.length > 0) await this.#send(round);
    else if (round.needsHead) await this.#catchUp();
    else if (this.#calls.size > 0) await this.#pause(CONFLICT_BACKOFF_MS);
  }

  #decideRound(): Round {
    const { reader, clock, by } = this.#options;
    const { state } = reader;
    const now = timeToDecide(clock, state);
    const round: Round = { now, format: state.level, commits: [], needsHead: false };
    const room = reader.log.maxRecordBytes - RECORD_ENVELOPE_BYTES;
    let bytes = 0;
    for (const call of this.#calls) {
      try {
        const id = `${this.#instance}.${(++this.#lastId).toString(36)}`;
        const { commit, result } = call.decide(state, { id, by, now, attempt: call.attempt });
        if (!commit) {
          // Behind a commit that may yet be void, the answer could be wrong. It is first in line next time.
          if (round.commits.length > 0) continue;
          if (call.catchUp && call.serial > this.#caughtUpThrough) round.needsHead = true;
          else call.resolve({ result, changes: [], position: state.position });
          continue;
        }
        if (this.#courtesy.holds(commit, clock.monotonic())) continue;
        const json = encodeCommit(commit);
        const size = Buffer.byteLength(json) + 1;
        if (size > room)
          throw new CommitTooLargeError(`the change takes ${size} bytes in the log; the limit is ${room}`);
        if (round.commits.length > 0 && bytes + size > Math.min(room, RECORD_BYTES)) break;
        assumeCommit(state, commit);
        bytes += size;
        if (round.commits.push({ call, result, json }) === RECORD_COMMITS) break;
      } catch (error) {
        call.reject(error);
      }
    }
    round.format = levelOfRecord(state);
    return round;
  }

  async #send({ now, format, commits }: Round): Promise<void> {
    const { reader, clock, logger } = this.#options;
    const id = `${this.#instance}.r${(++this.#lastId).toString(36)}`;
    const { logId, level } = reader.state;
    const envelope = { format, log: logId, id, now, skewMs: this.#clocks.streamSkewMs };
    const data = encodeRecord(
      envelope,
      commits.map(({ json }) => json),
    );
    for (const { call } of commits) call.sent = true;
    const withdrawal = () =>
      commits.some(({ call }) => this.#calls.has(call)) ? undefined : encodeRecord({ ...envelope, format: level }, []);
    const askedThrough = this.#lastSerial;
    const sentMs = clock.monotonic();
    const record = await deliver(id, data, { reader, clock, logger, withdrawal, signal: this.#stopping.signal });
    if (record) {
      this.#caughtUpThrough = askedThrough;
      this.#gathering.answered(commits.length);
      const isOff = Math.abs(this.#clocks.distanceOf(record.timeMs, sentMs)) > MAX_CLOCK_SKEW_MS;
      if (record.expired || isOff) this.#clocks.doubt();
    }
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

  async #catchUp(): Promise<void> {
    const { reader, clock } = this.#options;
    const askedThrough = this.#lastSerial;
    const askedMs = clock.monotonic();
    const head = await reader.catchUp().catch(() => undefined);
    if (head) {
      this.#caughtUpThrough = askedThrough;
      this.#clocks.measure(head.nowMs, askedMs);
      this.#reportClocks(clock.now() - head.nowMs);
    }
    if (!head || this.#clockProblem) await sleep(clock, RETRY_MS, this.#stopping.signal);
  }

  #reportClocks(skewMs: number): void {
    const { reader, clock, logger } = this.#options;
    const { state } = reader;
    this.#clockProblem = this.#clocks.notReadyReason(state.level);
    let complaint: string | undefined;
    if (this.#clockProblem) {
      complaint = `deciding nothing: ${this.#clockProblem}`;
    } else if (this.#clocks.streamSkewMs !== 0) {
      complaint = "the clock of NATS has jumped; deciding by this machine's";
    } else if (state.level < EXPIRY_LEVEL && isLogTimeAhead(clock, state)) {
      complaint = `a wrong stamp put the log's time ahead. ${needsLevel("Setting it back", EXPIRY_LEVEL)}`;
    }
    if (complaint && complaint !== this.#clockComplaint) logger.error({ skewMs }, complaint);
    this.#clockComplaint = complaint;
  }

  /** Waits until something happens that could change the next round, or for `delayMs` at most. */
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
