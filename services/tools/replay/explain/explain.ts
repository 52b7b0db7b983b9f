import { describeTime } from "../../../../shared/domain/describe-evidence.ts";
import type { GameServer } from "../../../../shared/domain/entities.ts";
import { kindOf, nameOf, namespaceOf } from "../../../../shared/domain/keys.ts";
import { foldRecord } from "../../../../shared/log/fold.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { quote } from "../../../../shared/support/quote.ts";
import { escapeControls } from "../../../../shared/support/terminal.ts";
import { moveOf } from "../aftermath.ts";
import type { Recording } from "../recording.ts";
import { answerFor } from "./answer.ts";
import type { Explanation, Question } from "./explanation.ts";
import { Lookalikes } from "./lookalikes.ts";
import { Story, serverIn } from "./story.ts";
import { Timeline } from "./timeline.ts";

function notFound({ subject, untilMs }: Question, snapshot: Explanation["snapshot"], hint: string): UserError {
  const namespace = namespaceOf(subject) && ` in namespace ${quote(namespaceOf(subject))}`;
  const from = snapshot ? ` from ${describeTime(snapshot.timeMs)}` : "";
  const until = untilMs === undefined ? "" : ` until ${describeTime(untilMs)}`;
  return new UserError(
    `the history${from}${until} has no ${kindOf(subject)} ${quote(nameOf(subject))}${namespace}${hint}`,
  );
}

/** Reads the recording once, and keeps only the state and the subject's lines. */
export async function explain(recording: Recording, question: Question): Promise<Explanation> {
  const { subject, all, sinceMs = -Infinity, untilMs = Infinity } = question;
  const state = recording.base;
  const snapshot = state.position > 0 ? { position: state.position, timeMs: state.timeMs } : undefined;
  if (sinceMs > untilMs) throw new UserError("--since is later than --until");
  if (snapshot && untilMs < snapshot.timeMs) {
    throw new UserError(`the history begins at ${describeTime(snapshot.timeMs)}, later than --until`);
  }
  const story = new Story(subject, state);
  const timeline = new Timeline(question);
  const lookalikes = new Lookalikes(subject);
  if (!story.entity) for (const { key } of state.entities()) lookalikes.see(key);
  let omitted = 0;
  let stopped = false;
  for await (const record of recording.records) {
    stopped = record.timeMs > untilMs;
    if (stopped) break;
    const { position, timeMs, commits } = foldRecord(state, record);
    for (const { commit, changes } of commits) {
      for (const change of changes) {
        const { event, before } = change;
        if (!story.entity && !before) lookalikes.see(event.entity);
        const bearing = story.follow(change, timeMs);
        if (!bearing || timeMs < sinceMs) continue;
        if (bearing === "routine" && !all) {
          omitted += 1;
          continue;
        }
        const match = serverIn(change) && (before as GameServer | undefined)?.state === "Allocated";
        const braked = story.braked && "evidence" in event;
        const context = {
          position,
          timeMs,
          by: commit.by,
          life: story.lives,
          ...moveOf(event, before as GameServer | undefined),
        };
        timeline.add(event, { ...context, ...(match && { match }), ...(braked && { braked }) });
      }
    }
  }
  if (!stopped && state.position < recording.position) {
    throw new UserError(`the log broke off at position ${state.position} of ${recording.position}`);
  }
  if (!story.entity) throw notFound(question, snapshot, lookalikes.hint());
  const answer = answerFor(story, state).map(escapeControls);
  const asOf = { position: state.position, timeMs: state.timeMs };
  return { subject, answer, asOf, ...(snapshot && { snapshot }), timeline: timeline.lines, omitted };
}
