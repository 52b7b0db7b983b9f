import { SDK_KEY_PREFIX } from "../../shared/agones/names.ts";
import type { StringMap } from "../../shared/agones/specs.ts";
import { type Counts, changeCounts, resultOfResentCall } from "../../shared/domain/counts.ts";
import {
  isApplied,
  isCountRequest,
  metadataRefusal,
  type SdkCall,
  type SdkCallResult,
} from "../../shared/domain/sdk-call.ts";
import type { CachedServer } from "../../shared/sdk/protocol.ts";

/**
 * The server's counts and metadata as they will be once the queued calls are applied, if nobody else changes them.
 * While the gateway is away, the game is answered from this.
 */
export class PredictedState {
  readonly #cachedServer: () => CachedServer | undefined;
  readonly #acknowledgedCalls: () => Iterable<SdkCall>;
  /** Memoized, so that a long queue is not replayed for each call. */
  #counts: Counts | undefined;

  /** `acknowledgedCalls` gives the queued calls that have returned to the game, in order. */
  constructor(cachedServer: () => CachedServer | undefined, acknowledgedCalls: () => Iterable<SdkCall>) {
    this.#cachedServer = cachedServer;
    this.#acknowledgedCalls = acknowledgedCalls;
  }

  get counts(): Counts {
    if (this.#counts) return this.#counts;
    const { counters, lists, players } = this.#cachedServer()?.gameServer.status ?? {};
    this.#counts = { counters, lists, players };
    for (const call of this.#acknowledgedCalls()) this.include(call);
    return this.#counts;
  }

  /** What the gateway would answer, or undefined if we cannot tell. */
  predictResult(call: SdkCall): SdkCallResult | undefined {
    const { request } = call;
    const cached = this.#cachedServer();
    if ((request.kind === "label" || request.kind === "annotation") && !isApplied(call, cached?.lastCall)) {
      const refusal = metadataRefusal(request, this.#metadata(request.kind));
      return refusal ? { refusal } : {};
    }
    if (!isCountRequest(request)) return {};
    if (!cached) return undefined;
    if (isApplied(call, cached.lastCall)) return resultOfResentCall(this.counts, request);
    return changeCounts(this.counts, request).answer;
  }

  #metadata(kind: "label" | "annotation"): StringMap {
    const expected = { ...this.#cachedServer()?.gameServer.objectMeta[`${kind}s`] };
    for (const { request } of this.#acknowledgedCalls()) {
      if (request.kind === kind) expected[SDK_KEY_PREFIX + request.key] = request.value;
    }
    return expected;
  }

  /**
   * Adds a call that was just acknowledged. The cached server may show it already, as an update precedes its answer.
   */
  include(call: SdkCall): void {
    if (!this.#counts || !isCountRequest(call.request) || isApplied(call, this.#cachedServer()?.lastCall)) return;
    this.#counts = changeCounts(this.#counts, call.request).counts;
  }

  /** For when the cached server has changed, or a call has left the queue. */
  reset(): void {
    this.#counts = undefined;
  }
}
