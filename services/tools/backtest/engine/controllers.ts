// Runs the fleet's and the autoscaler's rules when their services would.
import type { Autoscaler } from "../../../../shared/domain/entities.ts";
import type { EntityKey } from "../../../../shared/domain/keys.ts";
import type { Controller } from "../../../../shared/domain/rule.ts";
import { autoscale, autoscalersAffectedBy } from "../../../autoscaler/rules/autoscale.ts";
import { delayUntilSync, MIN_CHECK_INTERVAL_MS } from "../../../autoscaler/rules/pace.ts";
import { type Actor, AT_ONCE, NEVER, type VirtualLog } from "./virtual-log.ts";

const timerFor = (wakeAtMs: number | undefined, now: number): number => Math.max(wakeAtMs ?? NEVER, now + 1);

/** Stands for `runControllers`. A back-test has one fleet with one set, so a controller has one subject. */
export class ControllerLoop implements Actor {
  readonly #log: VirtualLog;
  readonly #rule: Controller["rule"];
  #subject: EntityKey = "";
  dueMs = NEVER;

  constructor(log: VirtualLog, { rule, subjects, affectedBy }: Controller) {
    this.#log = log;
    this.#rule = rule;
    this.#mark(subjects(log.state));
    log.onChange((change) => {
      if (this.dueMs !== AT_ONCE) this.#mark(affectedBy(log.state, change));
    });
  }

  act(): void {
    const { state, now } = this.#log;
    const { position } = state;
    const wakeAtMs = this.#log.run(this.#rule, this.#subject);
    // After a commit, the rule may have a next step to take.
    this.dueMs = state.position === position ? timerFor(wakeAtMs, now) : AT_ONCE;
  }

  #mark(subjects: Iterable<EntityKey>): void {
    for (const subject of subjects) {
      this.#subject = subject;
      this.dueMs = AT_ONCE;
    }
  }
}

/** Stands for `AutoscalerRunner`, less its calls to webhooks and modules. */
export class AutoscalerLoop implements Actor {
  readonly #log: VirtualLog;
  readonly #autoscaler: Autoscaler;
  #nextSyncMs = AT_ONCE;
  #nextCheckMs = AT_ONCE;
  #failedSyncs = 0;
  dueMs = AT_ONCE;
  /** Why it could not scale, the first time that it could not. */
  firstFailure: string | undefined;

  constructor(log: VirtualLog, autoscaler: Autoscaler) {
    this.#log = log;
    this.#autoscaler = autoscaler;
    log.onChange((change) => {
      if (this.dueMs !== AT_ONCE && autoscalersAffectedBy(log.state, change).length > 0) this.dueMs = AT_ONCE;
    });
  }

  act(): void {
    const { now } = this.#log;
    const isSync = now >= this.#nextSyncMs;
    if (!isSync && now < this.#nextCheckMs) {
      this.dueMs = this.#nextCheckMs;
      return;
    }
    this.dueMs = NEVER;
    const { wakeAtMs } = this.#log.run(autoscale, { key: this.#autoscaler.key, isSync });
    if (isSync) this.#scheduleSync();
    else this.#nextCheckMs = now + MIN_CHECK_INTERVAL_MS;
    this.dueMs = Math.min(this.dueMs, timerFor(wakeAtMs, now), this.#nextSyncMs);
  }

  #scheduleSync(): void {
    const { state, now } = this.#log;
    const { key, spec } = this.#autoscaler;
    const status = state.get("fas", key)?.status;
    this.#failedSyncs = status?.ableToScale ? 0 : this.#failedSyncs + 1;
    if (this.#failedSyncs > 0) this.firstFailure ??= status?.message;
    this.#nextSyncMs = now + delayUntilSync(spec, this.#failedSyncs);
  }
}
