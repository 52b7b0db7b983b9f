import type { Logger } from "pino";
import type { SdkCall, SdkCallResult } from "../../shared/domain/sdk-call.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import type { CancelSignal } from "../../shared/support/cancellation.ts";
import { type Clock, sleep } from "../../shared/support/clock.ts";
import { type Deferred, deferred } from "../../shared/support/deferred.ts";
import type { Forecast } from "./forecast.ts";
import type { Link } from "./link.ts";
import type { Store } from "./store.ts";

export const MAX_QUEUED_CALLS = 10_000;
export const MAX_QUEUED_BYTES = 8 * 1024 * 1024;
/** How long a connected gateway may be silent before calls are queued on disk. One that only slows us is not silent. */
export const PATIENCE_MS = 3_000;
/** How long a call that cannot be queued waits after that. No gateway may ever come, and a game may be frozen meanwhile. */
export const GIVE_UP_MS = 30_000;

type Request = SdkCall["request"];

/** The game acts on their return as proof that nobody else can be given the server. */
const mustWait = ({ kind }: Request): boolean => kind === "allocate" || kind === "reserve";
/** These go to disk at once, and are taken even by a full queue. */
const isFinal = ({ kind }: Request): boolean => kind === "shutdown" || kind === "unhealthy";

interface Entry {
  call: SdkCall;
  bytes: number;
  stored: boolean;
  /** A gateway may have it, so it cannot be taken back. */
  sent: boolean;
  caller?: Deferred<SdkCallResult>;
}

export interface OutboxParts {
  link: Pick<Link, "state" | "send" | "onState" | "onMessage">;
  store: Store;
  forecast: Pick<Forecast, "answer" | "include">;
  clock: Clock;
  logger: Logger;
}

/** The calls that the gateway has not answered. They go out one at a time, in order. */
export class Outbox {
  readonly #parts: OutboxParts;
  readonly #entries = new Set<Entry>();
  /** The calls that wait for a gateway, each with the function that stops its time limit. */
  readonly #limits = new Map<Entry, () => void>();
  #bytes = 0;
  #nextNumber: number;
  #inFlight: Entry | undefined;
  #onEmpty = () => {};
  #stopPatience: (() => void) | undefined;

  constructor(parts: OutboxParts) {
    const { link, store } = parts;
    this.#parts = parts;
    this.#nextNumber = store.firstNumber;
    for (const call of store.queued.splice(0)) this.#add({ call, bytes: sizeOf(call), stored: true, sent: true });
    link.onMessage.add((message) => {
      if (message.type === "answer") this.#answered(message.number, message.answer);
      if (message.type === "waiting") this.#renewPatience();
    });
    link.onState.add((state) => {
      this.#inFlight = undefined;
      if (state === "up") this.#sendNext();
      else this.#releaseAll();
    });
  }

  /** The calls that have returned to the game. */
  *promised(): Generator<SdkCall> {
    for (const { call, caller } of this.#entries) if (!caller) yield call;
  }

  /** Resolves once the call is committed or, if the gateway is away and it need not wait, safe on disk. */
  async submit(request: Request, allocations: number, signal?: CancelSignal): Promise<SdkCallResult> {
    const { link, store } = this.#parts;
    const call = { session: store.session, number: this.#nextNumber++, allocations, request };
    const caller = deferred<SdkCallResult>();
    const entry = { call, bytes: sizeOf(call), stored: false, sent: false, caller };
    if (this.#entries.size >= MAX_QUEUED_CALLS || this.#bytes + entry.bytes > MAX_QUEUED_BYTES) {
      if (!isFinal(request)) {
        const limits = `${MAX_QUEUED_CALLS} calls or ${MAX_QUEUED_BYTES} bytes`;
        throw new RpcError(Code.ResourceExhausted, `the queue for the gateway is full (${limits}); try again later`);
      }
      if ([...this.#entries].some((other) => other.stored && other.call.request.kind === request.kind)) return {};
    }
    this.#add(entry);
    if (isFinal(request)) entry.stored = store.saveCall(call);
    if (link.state === "away") this.#release(entry);
    else this.#sendNext();
    if (link.state !== "away") this.#bePatient();
    const withdraw = () => this.#withdraw(entry);
    if (signal?.aborted) withdraw();
    signal?.addEventListener("abort", withdraw);
    return caller.promise.finally(() => signal?.removeEventListener("abort", withdraw));
  }

  /** Gives a connected gateway `graceMs` to answer what is left. */
  async drain(graceMs: number): Promise<void> {
    if (this.#entries.size === 0 || this.#parts.link.state === "away") return;
    const emptied = new AbortController();
    this.#onEmpty = () => emptied.abort();
    await sleep(this.#parts.clock, graceMs, emptied.signal);
  }

  #add(entry: Entry): void {
    this.#entries.add(entry);
    this.#bytes += entry.bytes;
  }

  #remove(entry: Entry): void {
    // A call that was given up may still be answered.
    if (!this.#entries.delete(entry)) return;
    this.#endLimit(entry);
    this.#bytes -= entry.bytes;
    if (entry.stored) this.#parts.store.removeCall(entry.call);
    if (this.#entries.size === 0) this.#onEmpty();
  }

  #sendNext(): void {
    const [first] = this.#entries;
    if (!first || this.#inFlight || this.#parts.link.state !== "up") return;
    this.#inFlight = first;
    first.sent = true;
    this.#parts.link.send(first.call);
  }

  #answered(number: number, answer: SdkCallResult): void {
    const entry = this.#inFlight;
    if (entry?.call.number !== number) return;
    this.#inFlight = undefined;
    this.#remove(entry);
    if (entry.caller) entry.caller.resolve(answer);
    else if (answer.refusal) this.#parts.logger.error({ number, cause: answer.refusal }, "a queued call was refused");
    this.#renewPatience();
    this.#sendNext();
  }

  #renewPatience(): void {
    this.#endPatience();
    for (const entry of this.#limits.keys()) this.#endLimit(entry);
    if (this.#entries.size > 0) this.#bePatient();
  }

  #bePatient(): void {
    this.#stopPatience ??= this.#parts.clock.after(PATIENCE_MS, () => this.#releaseAll());
  }

  #endPatience(): void {
    this.#stopPatience?.();
    this.#stopPatience = undefined;
  }

  #releaseAll(): void {
    this.#endPatience();
    for (const entry of this.#entries) this.#release(entry);
  }

  /** For when the gateway is away or silent. */
  #release(entry: Entry): void {
    this.#promise(entry);
    if (!entry.caller || !this.#entries.has(entry)) this.#endLimit(entry);
    else if (!this.#limits.has(entry)) {
      this.#limits.set(
        entry,
        this.#parts.clock.after(GIVE_UP_MS, () => this.#giveUp(entry)),
      );
    }
  }

  #endLimit(entry: Entry): void {
    this.#limits.get(entry)?.();
    this.#limits.delete(entry);
  }

  /** It is never sent again, so that it cannot surprise the game later. */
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

  /** Lets the caller go on without an answer. If the disk fails, it goes on waiting: nothing is promised lightly. */
  #promise(entry: Entry): void {
    if (!entry.caller || mustWait(entry.call.request) || !this.#entries.has(entry)) return;
    const { forecast, store } = this.#parts;
    const answer = forecast.answer(entry.call);
    // A gateway that has the call may find that it fits, so only the gateway can refuse it.
    if (!answer || (answer.refusal && entry.sent)) return;
    if (answer.refusal) {
      this.#remove(entry);
    } else {
      entry.stored ||= store.saveCall(entry.call);
      if (!entry.stored) return;
      forecast.include(entry.call);
    }
    entry.caller.resolve(answer);
    delete entry.caller;
  }

  /** An Allocate or Reserve that the game gave up on should not surprise it later. */
  #withdraw(entry: Entry): void {
    if (entry.sent || !mustWait(entry.call.request)) return;
    this.#remove(entry);
    entry.caller?.reject(new RpcError(Code.Cancelled, "the call was cancelled"));
  }
}

function sizeOf(call: SdkCall): number {
  return Buffer.byteLength(JSON.stringify(call));
}
