// What the recorders of servers, nodes and fleets share: the state, the history, and the making of steps and marks.
import type { TimelineMark } from "../../../../shared/console/contract.ts";
import type { ConsoleHistory, Step } from "../../../../shared/console/history.ts";
import { isCanaryVerdict } from "../../../../shared/domain/canary-verdicts.ts";
import { describeEvent } from "../../../../shared/domain/describe.ts";
import type { Event } from "../../../../shared/domain/events.ts";
import { hasMigrationEvidence } from "../../../../shared/domain/migration.ts";
import type { StateView } from "../../../../shared/domain/state.ts";
import { sameValue } from "../../../../shared/support/records.ts";
import { evidenceOf } from "./history-entries.ts";
import { BYTES, truncate } from "./memory-limit.ts";

/** Where a change is in the log, and which service logged it. */
export type MarkOrigin = Pick<TimelineMark, "id" | "by">;

export class HistoryWriter {
  readonly state: StateView;
  readonly history: ConsoleHistory;
  /** Roughly how much has been added since the size of the history was last estimated. */
  addedBytes = 0;

  constructor(state: StateView, history: ConsoleHistory) {
    this.state = state;
    this.history = history;
  }

  /** Adds a step if it changes anything. An earlier step of the same instant is replaced. */
  addStep<Rest extends unknown[]>(steps: Step<Rest>[], ...values: Rest): void {
    const last = steps.at(-1);
    if (last && values.every((value, index) => sameValue(value, last[index + 1]))) return;
    if (last?.[0] === this.state.timeMs) steps.pop();
    steps.push([this.state.timeMs, ...values]);
    this.addedBytes += BYTES.step;
  }

  createMark(event: Event, kind: TimelineMark["kind"], { id, by }: MarkOrigin): TimelineMark {
    this.addedBytes += BYTES.mark;
    const mark = { id, timeMs: this.state.timeMs, kind, text: truncate(describeEvent(event)), by };
    if (isCanaryVerdict(event)) return { ...mark, canary: evidenceOf(event) };
    return hasMigrationEvidence(event) ? { ...mark, evidence: event.evidence } : mark;
  }
}
