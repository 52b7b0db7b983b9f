import { SDK_KEY_PREFIX } from "../../shared/agones/names.ts";
import type { StringMap } from "../../shared/agones/specs.ts";
import { answerAgain, type Counts, changeCounts } from "../../shared/domain/counts.ts";
import { isApplied, isCountRequest, type SdkCall, type SdkCallResult } from "../../shared/domain/sdk-call.ts";
import { metadataRefusal } from "../../shared/domain/sdk-metadata.ts";
import type { CachedServer } from "../../shared/sdk/protocol.ts";

/** The counts and metadata as they will be if nobody else changes them before the queue is through. */
export class Forecast {
  readonly #copy: () => CachedServer | undefined;
  readonly #promised: () => Iterable<SdkCall>;
  /** Kept, so that a long queue is not gone through for each call. */
  #counts: Counts | undefined;

  /** `promised` gives the queued calls that have returned to the game, in order. */
  constructor(copy: () => CachedServer | undefined, promised: () => Iterable<SdkCall>) {
    this.#copy = copy;
    this.#promised = promised;
  }

  get counts(): Counts {
    if (this.#counts) return this.#counts;
    const { counters, lists, players } = this.#copy()?.gameServer.status ?? {};
    this.#counts = { counters, lists, players };
    for (const call of this.#promised()) this.include(call);
    return this.#counts;
  }

  /** What the gateway would say, if that can be told. */
  answer(call: SdkCall): SdkCallResult | undefined {
    const { request } = call;
    const copy = this.#copy();
    if ((request.kind === "label" || request.kind === "annotation") && !isApplied(call, copy?.lastCall)) {
      const refusal = metadataRefusal(request, this.#metadata(request.kind));
      return refusal ? { refusal } : {};
    }
    if (!isCountRequest(request)) return {};
    if (!copy) return undefined;
    return isApplied(call, copy.lastCall)
      ? answerAgain(this.counts, request)
      : changeCounts(this.counts, request).answer;
  }

  #metadata(kind: "label" | "annotation"): StringMap {
    const expected = { ...this.#copy()?.gameServer.objectMeta[`${kind}s`] };
    for (const { request } of this.#promised()) {
      if (request.kind === kind) expected[SDK_KEY_PREFIX + request.key] = request.value;
    }
    return expected;
  }

  /** For a call that has just been promised. The copy may hold it already, as a copy comes before its answer. */
  include(call: SdkCall): void {
    if (!this.#counts || !isCountRequest(call.request) || isApplied(call, this.#copy()?.lastCall)) return;
    this.#counts = changeCounts(this.#counts, call.request).counts;
  }

  /** For when the copy has changed, or a call has left the queue. */
  reset(): void {
    this.#counts = undefined;
  }
}
