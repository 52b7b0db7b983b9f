// The queue of the game's calls to the gateway. A call normally returns when the gateway has committed it. While the
// gateway is away or silent, most calls are saved to disk and acknowledged early, so that the match goes on.
import type { Logger } from "pino";
import type { SdkCall, SdkCallResult } from "../../shared/domain/sdk-call.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import type { CancelSignal } from "../../shared/support/async.ts";
import { type Deferred, deferred } from "../../shared/support/async.ts";
import { type Clock, sleep } from "../../shared/support/clock.ts";
import type { GatewayConnection } from "./gateway-connection.ts";
import type { PredictedState } from "./predicted-state.ts";
import type { Store } from "./store.ts";

export const MAX_QUEUED_CALLS = 10_000;
export const MAX_QUEUED_BYTES = 8 * 1024 * 1024;
/** How long a connected gateway may be silent before calls are queued on disk. One that rate-limits us says so. */
export const SILENCE_TIMEOUT_MS = 3_000;
/**
 * How long a call that cannot be queued waits after that. No gateway may ever come, and a game may be frozen meanwhile.
 */
export const GIVE_UP_MS = 30_000;

type Request = SdkCall["request"];

/**
 * These are never acknowledged early: the game takes their return as proof that nobody else can be given the server.
 */
const needsCommit = ({ kind }: Request): boolean => kind === "allocate" || kind === "reserve";
/** These go to disk at once, and are taken even by a full queue. */
const endsServer = ({ kind }: Request): boolean => kind === "shutdown" || kind === "unhealthy";

interface Entry {
  call: SdkCall;
  bytes: number;
  /** Whether it is on disk. */
  stored: boolean;
  /** A gateway may have it, so it cannot be taken back. */
  sent: boolean;
  /** Absent once the call has returned to the game. */
  caller?: Deferred<SdkCallResult>;
}

export interface OutboxDependencies {
  gateway: Pick<GatewayConnection, "state" | "send" | "onState" | "onMessage">;
  store: Store;
  prediction: Pick<PredictedState, "predictResult" | "include">;
  clock: Clock;
  logger: Logger;
}

/** The calls that the gateway has not answered. They go out one at a time, in order. */
export class Outbox {
  readonly #dependencies: OutboxDependencies;
  readonly #entries = new Set<Entry>();
  /** The calls that wait for a gateway, each with the function that cancels its timer. */
  readonly #giveUpTimers = new Map<Entry, () => void>();
  #bytes = 0;
  #nextNumber: number;
  #inFlight: Entry | undefined;
  #onEmpty = () => {};
  #cancelSilenceTimer: (() => void) | undefined;

  constructor(dependencies: OutboxDependencies) {
    const { gateway, store } = dependencies;
    this.#dependencies = dependencies;
    this.#nextNumber = store.firstNumber;
    for (const call of store.queued.splice(0)) this.#add({ call, bytes: sizeOf(call), stored: true, sent: true });
    gateway.onMessage.add((message) => {
      if (message.type === "answer") this.#onAnswer(message.number, message.answer);
      if (message.type === "waiting") this.#restartSilenceTimer();
    });
    gateway.onState.add((state) => {
      this.#inFlight = undefined;
      if (state === "up") this.#sendNext();
      else this.#handleOutageForAll();
    });
  }

  /** The calls that have returned to the game. */
  *acknowledgedCalls(): Generator<SdkCall> {
    for (const { call, caller } of this.#entries) if (!caller) yield call;
  }

  /** Resolves once the call is committed or, if the gateway is away and it need not wait, safe on disk. */
  async submit(request: Request, allocations: number, signal?: CancelSignal): Promise<SdkCallResult> {
    const { gateway, store } = this.#dependencies;
    const call = { session: store.session, number: this.#nextNumber++, allocations, request };
    const caller = deferred<SdkCallResult>();
    const entry = { call, bytes: sizeOf(call), stored: false, sent: false, caller };
    const isFull = this.#entries.size >= MAX_QUEUED_CALLS || this.#bytes + entry.bytes > MAX_QUEUED_BYTES;
    if (isFull) {
      if (!endsServer(request)) {
        const limits = `${MAX_QUEUED_CALLS} calls or ${MAX_QUEUED_BYTES} bytes`;
        throw new RpcError(Code.ResourceExhausted, `the queue for the gateway is full (${limits}); try again later`);
      }
      const isRepeat = [...this.#entries].some((other) => other.stored && other.call.request.kind === request.kind);
      if (isRepeat) return {};
    }
    this.#add(entry);
    if (endsServer(request)) entry.stored = store.saveCall(call);
    if (gateway.state === "away") {
      this.#handleOutage(entry);
    } else {
      this.#sendNext();
      this.#startSilenceTimer();
    }
    const withdraw = () => this.#withdraw(entry);
    if (signal?.aborted) withdraw();
    signal?.addEventListener("abort", withdraw);
    return caller.promise.finally(() => signal?.removeEventListener("abort", withdraw));
  }

  /** Gives a connected gateway `graceMs` to answer what is left. */
  async drain(graceMs: number): Promise<void> {
    if (this.#entries.size === 0 || this.#dependencies.gateway.state === "away") return;
    const emptied = new AbortController();
    this.#onEmpty = () => emptied.abort();
    await sleep(this.#dependencies.clock, graceMs, emptied.signal);
  }

  #add(entry: Entry): void {
    this.#entries.add(entry);
    this.#bytes += entry.bytes;
  }

  #remove(entry: Entry): void {
    // A call that was given up may still be answered.
    if (!this.#entries.delete(entry)) return;
    this.#cancelGiveUpTimer(entry);
    this.#bytes -= entry.bytes;
    if (entry.stored) this.#dependencies.store.removeCall(entry.call);
    if (this.#entries.size === 0) this.#onEmpty();
  }

  #sendNext(): void {
    const [first] = this.#entries;
    if (!first || this.#inFlight || this.#dependencies.gateway.state !== "up") return;
    this.#inFlight = first;
    first.sent = true;
    this.#dependencies.gateway.send(first.call);
  }

  #onAnswer(number: number, answer: SdkCallResult): void {
    const entry = this.#inFlight;
    if (entry?.call.number !== number) return;
    this.#inFlight = undefined;
    this.#remove(entry);
    if (entry.caller) entry.caller.resolve(answer);
    else if (answer.refusal)
      this.#dependencies.logger.error({ number, cause: answer.refusal }, "a queued call was refused");
    this.#restartSilenceTimer();
    this.#sendNext();
  }

  #restartSilenceTimer(): void {
    this.#stopSilenceTimer();
    for (const entry of this.#giveUpTimers.keys()) this.#cancelGiveUpTimer(entry);
    if (this.#entries.size > 0) this.#startSilenceTimer();
  }

  #startSilenceTimer(): void {
    this.#cancelSilenceTimer ??= this.#dependencies.clock.after(SILENCE_TIMEOUT_MS, () => this.#handleOutageForAll());
  }

  #stopSilenceTimer(): void {
    this.#cancelSilenceTimer?.();
    this.#cancelSilenceTimer = undefined;
  }

  #handleOutageForAll(): void {
    this.#stopSilenceTimer();
    for (const entry of this.#entries) this.#handleOutage(entry);
  }

  /** The gateway is away or silent. The call is acknowledged early if it can be, and otherwise gets a time limit. */
  #handleOutage(entry: Entry): void {
    // A probe's report is true only for the moment. Delivered later, it could end a match that has filled again.
    if (entry.call.request.kind === "probe") {
      this.#giveUp(entry);
      return;
    }
    this.#acknowledgeEarly(entry);
    const isStillWaiting = entry.caller !== undefined && this.#entries.has(entry);
    if (!isStillWaiting) {
      this.#cancelGiveUpTimer(entry);
    } else if (!this.#giveUpTimers.has(entry)) {
      const cancel = this.#dependencies.clock.after(GIVE_UP_MS, () => this.#giveUp(entry));
      this.#giveUpTimers.set(entry, cancel);
    }
  }

  #cancelGiveUpTimer(entry: Entry): void {
    this.#giveUpTimers.get(entry)?.();
    this.#giveUpTimers.delete(entry);
  }

  /** The call is never sent again, so that it cannot surprise the game later. */
  #giveUp(entry: Entry): void {
    this.#remove(entry);
    const away = `no gateway has answered for ${GIVE_UP_MS / 1000} s`;
    entry.caller?.reject(
      entry.sent
        ? new RpcError(Code.DeadlineExceeded, `${away}; the call may or may not have been applied`)
        : new RpcError(Code.Unavailable, `${away}; the call was not applied`),
    );
    delete entry.caller;
  }

  /**
   * Answers the caller with the predicted result. If the disk fails, the caller goes on waiting, or the call could be
   * lost.
   */
  #acknowledgeEarly(entry: Entry): void {
    if (!entry.caller || needsCommit(entry.call.request) || !this.#entries.has(entry)) return;
    const { prediction, store } = this.#dependencies;
    const answer = prediction.predictResult(entry.call);
    // A gateway that has the call may find that it fits, so only the gateway can refuse it.
    if (!answer || (answer.refusal && entry.sent)) return;
    if (answer.refusal) {
      this.#remove(entry);
    } else {
      entry.stored ||= store.saveCall(entry.call);
      if (!entry.stored) return;
      prediction.include(entry.call);
    }
    entry.caller.resolve(answer);
    delete entry.caller;
  }

  /** An Allocate or Reserve that the game gave up on should not surprise it later. */
  #withdraw(entry: Entry): void {
    if (entry.sent || !needsCommit(entry.call.request)) return;
    this.#remove(entry);
    entry.caller?.reject(new RpcError(Code.Cancelled, "the call was cancelled"));
  }
}

function sizeOf(call: SdkCall): number {
  return Buffer.byteLength(JSON.stringify(call));
}
