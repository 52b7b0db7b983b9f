// Runs the autoscale rule for one generation of one autoscaler. It evaluates the policy in two ways:
//
// - A sync happens at the autoscaler's interval. It may call webhooks and modules, and may shrink the fleet.
// - A check happens when the fleet's servers change. It reuses the last sync's answers, and removes no server.
//
// All the times that are kept here are on the monotonic clock.
import { randomUUID } from "node:crypto";
import { activeAutoscaler, targetFleetKey } from "../../shared/domain/autoscalers.ts";
import type { Autoscaler, Fleet } from "../../shared/domain/entities.ts";
import { earliest, type WakeAtMs } from "../../shared/domain/rule.ts";
import type { ExternalAnswers, ExternalQuestion } from "../../shared/domain/scaling/evaluate.ts";
import { commitIfNeeded } from "../../shared/service/commits.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { wallTimeOf } from "../../shared/support/clock.ts";
import { ExternalPolicyClient } from "./external/client.ts";
import { reviewOf } from "./external/protocol.ts";
import { type AutoscaleInput, type AutoscaleResult, autoscale } from "./rules/autoscale.ts";
import { delayUntilSync, MIN_CHECK_INTERVAL_MS } from "./rules/pace.ts";

/** An answer that could not be acted on for this long, as when the log was away, is asked for again. */
const MAX_ANSWER_AGE_MS = 10_000;

/** A sync that is under way. It takes one more step for each webhook or module that it calls. */
interface Sync {
  answers: ExternalAnswers;
  isAwaitingAnswer: boolean;
  lastAnswerMs?: number;
}

export class AutoscalerRunner {
  readonly #context: ServiceContext;
  readonly #autoscaler: Autoscaler;
  readonly #requestStep: () => void;
  readonly #client: ExternalPolicyClient;
  readonly #closing = new AbortController();
  #sync: Sync | undefined;
  #lastSyncAnswers: ExternalAnswers = {};
  #nextSyncMs = 0;
  #nextCheckMs = 0;
  #failedSyncs = 0;
  /** Identifies the fleet that the last step found, and the autoscaler that controlled it. */
  #targetIdentity = "";

  constructor(context: ServiceContext, autoscaler: Autoscaler, requestStep: () => void) {
    this.#context = context;
    this.#autoscaler = autoscaler;
    this.#requestStep = requestStep;
    this.#client = new ExternalPolicyClient({ ...context, logger: context.logger.child({ key: autoscaler.key }) });
  }

  isFor({ uid, generation }: Autoscaler): boolean {
    return uid === this.#autoscaler.uid && generation === this.#autoscaler.generation;
  }

  /** Does whatever is due. It never waits for a webhook or module, so a slow one delays nothing else. */
  async step(): Promise<WakeAtMs> {
    const { reader, clock } = this.#context;
    const fleet = reader.state.fleet(targetFleetKey(this.#autoscaler));
    if (!this.#sync?.isAwaitingAnswer) {
      this.#resetIfTargetChanged(fleet);
      this.#dropSyncIfStale();
    }
    if (clock.monotonic() >= this.#nextSyncMs) this.#sync ??= { answers: {}, isAwaitingAnswer: false };

    const sync = this.#sync;
    if (sync && !sync.isAwaitingAnswer) {
      const { question, wakeAtMs } = await this.#decide(true, sync.answers);
      if (!question) {
        this.#finishSync(sync);
        return earliest([wakeAtMs, wallTimeOf(clock, this.#nextSyncMs)]);
      }
      // The fleet was created after this step began, and its creation has requested another step.
      if (!fleet) return undefined;
      this.#askInBackground(sync, question, fleet);
    }

    if (clock.monotonic() < this.#nextCheckMs) return wallTimeOf(clock, this.#nextCheckMs);
    this.#nextCheckMs = clock.monotonic() + MIN_CHECK_INTERVAL_MS;
    // A question from a check is left for the next sync, so that allocations cause no calls to webhooks.
    const { wakeAtMs } = await this.#decide(false, this.#lastSyncAnswers);
    // A sync that is under way needs no timer, since its answer will request the next step.
    return sync ? wakeAtMs : earliest([wakeAtMs, wallTimeOf(clock, this.#nextSyncMs)]);
  }

  close(): void {
    this.#closing.abort();
    this.#client.close();
  }

  /** If the fleet has come, gone or passed to another autoscaler, all is forgotten and a sync is due at once. */
  #resetIfTargetChanged(fleet: Fleet | undefined): void {
    const controller = activeAutoscaler(this.#context.reader.state, targetFleetKey(this.#autoscaler));
    const identity = [fleet?.uid, fleet?.deletionMs, controller?.uid].join();
    if (identity === this.#targetIdentity) return;
    this.#targetIdentity = identity;
    this.#sync = undefined;
    this.#lastSyncAnswers = {};
    this.#nextSyncMs = 0;
    this.#failedSyncs = 0;
  }

  #dropSyncIfStale(): void {
    const lastAnswerMs = this.#sync?.lastAnswerMs;
    if (lastAnswerMs === undefined) return;
    if (this.#context.clock.monotonic() - lastAnswerMs > MAX_ANSWER_AGE_MS) this.#sync = undefined;
  }

  #askInBackground(sync: Sync, question: ExternalQuestion, fleet: Fleet): void {
    const { reader, clock } = this.#context;
    sync.isAwaitingAnswer = true;
    void this.#client.ask(question, reviewOf(reader.state, fleet, randomUUID())).then((answer) => {
      sync.answers[question.entry] = answer;
      sync.isAwaitingAnswer = false;
      sync.lastAnswerMs = clock.monotonic();
      this.#requestStep();
    });
  }

  /** Schedules the next sync. */
  #finishSync(sync: Sync): void {
    const { reader, clock } = this.#context;
    const { key, spec } = this.#autoscaler;
    this.#lastSyncAnswers = sync.answers;
    this.#sync = undefined;

    this.#failedSyncs = reader.state.get("fas", key)?.status?.ableToScale ? 0 : this.#failedSyncs + 1;
    this.#nextSyncMs = clock.monotonic() + delayUntilSync(spec, this.#failedSyncs);
  }

  async #decide(isSync: boolean, answers: ExternalAnswers): Promise<AutoscaleResult> {
    const { key, uid, generation } = this.#autoscaler;
    const input: AutoscaleInput = { key, isSync };
    if (Object.keys(answers).length > 0) input.outside = { uid, generation, answers: { ...answers } };
    const options = { catchUp: false, signal: this.#closing.signal };
    const { result } = await commitIfNeeded(this.#context, autoscale, input, options);
    return result;
  }
}
