import { randomUUID } from "node:crypto";
import { activeAutoscaler, targetOf } from "../../shared/domain/autoscalers.ts";
import type { Autoscaler } from "../../shared/domain/entities.ts";
import { earliest, type WakeAtMs } from "../../shared/domain/rule.ts";
import { commitIfNeeded } from "../../shared/service/commit-if-needed.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { wallTimeOf } from "../../shared/support/wall-time.ts";
import { Asker } from "./outside/asker.ts";
import { reviewOf } from "./outside/wire.ts";
import { type AutoscaleResult, autoscale } from "./rules/autoscale.ts";
import type { Answer } from "./rules/evaluate.ts";

const FIRST_RETRY_MS = 250;
/** The first change is looked at immediately. A burst then shares one look, and one commit, in each such span. */
const LOOK_EVERY_MS = 100;
/** An answer that could not be acted on for this long, as when the log was away, is asked for again. */
const ANSWER_LASTS_MS = 10_000;

type Answers = Record<number, Answer>;

/** Runs the rule for one generation of one autoscaler. A question waits outside `step`, so a slow one delays nothing. */
export class Driver {
  readonly #context: ServiceContext;
  readonly #autoscaler: Autoscaler;
  readonly #wake: () => void;
  readonly #asker: Asker;
  readonly #closing = new AbortController();
  /** Those of the last sync that finished. */
  #answers: Answers = {};
  #sync: { answers: Answers; isAsking: boolean; answeredMs?: number } | undefined;
  /** This, `#lookAtMs` and `answeredMs` are on the monotonic clock. */
  #syncAtMs = 0;
  #lookAtMs = 0;
  #failures = 0;
  /** Which fleet it found, and who ruled that. A change calls for a sync. */
  #standing = "";

  constructor(context: ServiceContext, autoscaler: Autoscaler, wake: () => void) {
    this.#context = context;
    this.#autoscaler = autoscaler;
    this.#wake = wake;
    this.#asker = new Asker({ ...context, logger: context.logger.child({ key: autoscaler.key }) });
  }

  drives({ uid, generation }: Autoscaler): boolean {
    return uid === this.#autoscaler.uid && generation === this.#autoscaler.generation;
  }

  async step(): Promise<WakeAtMs> {
    const { reader, clock } = this.#context;
    const target = targetOf(this.#autoscaler);
    const fleet = reader.state.fleet(target);
    const standing = [fleet?.uid, fleet?.deletionMs, activeAutoscaler(reader.state, target)?.uid].join();
    if (standing !== this.#standing && !this.#sync?.isAsking) {
      [this.#standing, this.#sync, this.#answers, this.#syncAtMs, this.#failures] = [standing, undefined, {}, 0, 0];
    }
    if (!this.#sync?.isAsking && clock.monotonic() - (this.#sync?.answeredMs ?? Infinity) > ANSWER_LASTS_MS)
      this.#sync = undefined;
    if (clock.monotonic() >= this.#syncAtMs) this.#sync ??= { answers: {}, isAsking: false };
    const sync = this.#sync;
    if (sync && !sync.isAsking) {
      const { question, wakeAtMs } = await this.#decide(true, sync.answers);
      if (!question) {
        this.#answers = sync.answers;
        this.#sync = undefined;
        this.#syncAtMs = clock.monotonic() + this.#pauseMs();
        return earliest([wakeAtMs, wallTimeOf(clock, this.#syncAtMs)]);
      }
      // The fleet came after this step began, and has marked the autoscaler again.
      if (!fleet) return undefined;
      sync.isAsking = true;
      void this.#asker.ask(question, reviewOf(reader.state, fleet, randomUUID())).then((answer) => {
        sync.answers[question.entry] = answer;
        sync.isAsking = false;
        sync.answeredMs = clock.monotonic();
        this.#wake();
      });
    }
    if (clock.monotonic() < this.#lookAtMs) return wallTimeOf(clock, this.#lookAtMs);
    this.#lookAtMs = clock.monotonic() + LOOK_EVERY_MS;
    // A question here waits for the next sync, so that allocations cause no calls.
    const { wakeAtMs } = await this.#decide(false, this.#answers);
    return earliest([wakeAtMs, sync ? undefined : wallTimeOf(clock, this.#syncAtMs)]);
  }

  close(): void {
    this.#closing.abort();
    this.#asker.close();
  }

  #pauseMs(): number {
    const { key, spec } = this.#autoscaler;
    const intervalMs = spec.sync.fixedInterval.seconds * 1000;
    this.#failures = this.#context.reader.state.get("fas", key)?.status?.ableToScale ? 0 : this.#failures + 1;
    return this.#failures === 0 ? intervalMs : Math.min(intervalMs, FIRST_RETRY_MS * 2 ** (this.#failures - 1));
  }

  async #decide(isSync: boolean, answers: Answers): Promise<AutoscaleResult> {
    const { key, uid, generation } = this.#autoscaler;
    const outside = Object.keys(answers).length > 0 && { outside: { uid, generation, answers: { ...answers } } };
    const input = { key, isSync, ...outside };
    const options = { catchUp: false, signal: this.#closing.signal };
    return (await commitIfNeeded(this.#context, autoscale, input, options)).result;
  }
}
