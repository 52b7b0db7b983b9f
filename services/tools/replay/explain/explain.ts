// `matchyard explain`: what happened to one server, node, set, fleet or autoscaler, and why.

import { describeTime } from "../../../../shared/domain/describe.ts";
import type { GameServer } from "../../../../shared/domain/entities.ts";
import type { Change } from "../../../../shared/domain/evolve/evolve.ts";
import { type EntityKey, kindOf, nameOf, namespaceOf } from "../../../../shared/domain/keys.ts";
import { LAPSED_CLAIM, matchEndedIn } from "../../../../shared/domain/matches.ts";
import { hasMigrationEvidence } from "../../../../shared/domain/migration.ts";
import { foldExcerpted, foldRecord } from "../../../../shared/log/fold.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { escapeControls, quote } from "../../../../shared/support/quote.ts";
import { closestMatch } from "../../../../shared/support/suggest.ts";
import { moveOf } from "../incidents.ts";
import type { Recording } from "../recording.ts";
import { DemandTracker } from "./demand-tracker.ts";
import type { ExplainRequest, Explanation, TimelineLine } from "./explanation.ts";
import { changedServer, SubjectTracker } from "./subject-tracker.ts";
import { summarize } from "./summary.ts";
import { TimelineBuilder } from "./timeline.ts";

const MAX_SUGGESTIONS = 3;

/** Keeps, of all the keys that it is shown, the few that a mistyped subject may have meant. */
class NameSuggestions {
  readonly #subject: EntityKey;
  /** Keys with the subject's name, but of another kind or in another namespace. */
  readonly #sameName = new Set<EntityKey>();
  readonly #containingName = new Set<EntityKey>();
  #closestSpelling: EntityKey | undefined;

  constructor(subject: EntityKey) {
    this.#subject = subject;
  }

  consider(key: EntityKey): void {
    const wanted = nameOf(this.#subject);
    const name = nameOf(key);
    if (!["gs", "gss", "fleet", "node"].includes(kindOf(key))) return;
    if (name === wanted && this.#sameName.size < MAX_SUGGESTIONS) this.#sameName.add(key);
    if (kindOf(key) !== kindOf(this.#subject)) return;
    if (name.includes(wanted) && this.#containingName.size < MAX_SUGGESTIONS) this.#containingName.add(key);
    if (closestMatch(wanted, [nameOf(this.#closestSpelling ?? key), name]) === name) this.#closestSpelling = key;
  }

  /** A question to add to an error message, or an empty string. */
  hint(): string {
    const keys = this.#best();
    if (keys.length === 0) return "";
    return `; did you mean ${keys.map((key) => this.#asArguments(key)).join(" or ")}?`;
  }

  #best(): EntityKey[] {
    if (this.#sameName.size > 0) return [...this.#sameName];
    if (this.#closestSpelling) return [this.#closestSpelling];
    return [...this.#containingName];
  }

  #asArguments(key: EntityKey): string {
    const namespace = namespaceOf(key);
    const needsFlag = namespace !== "" && namespace !== namespaceOf(this.#subject);
    return `${kindOf(key)}/${nameOf(key)}${needsFlag ? ` -n ${namespace}` : ""}`;
  }
}

function notFound({ subject, untilMs }: ExplainRequest, snapshot: Explanation["snapshot"], hint: string): UserError {
  const namespace = namespaceOf(subject) && ` in namespace ${quote(namespaceOf(subject))}`;
  const from = snapshot ? ` from ${describeTime(snapshot.timeMs)}` : "";
  const until = untilMs === undefined ? "" : ` until ${describeTime(untilMs)}`;
  return new UserError(
    `the history${from}${until} has no ${kindOf(subject)} ${quote(nameOf(subject))}${namespace}${hint}`,
  );
}

/** What a line says about the circumstances of a change. Each field is left out where it does not apply. */
function circumstancesOf(change: Change, isBraked: boolean): Pick<TimelineLine, "movedFrom" | "match" | "braked"> {
  const { event } = change;
  const before = changedServer(change) && (change.before as GameServer | undefined);
  const isLapsedClaim = event.type === "ShutdownRequested" && event.reason === LAPSED_CLAIM;
  const hasMatch = before?.state === "Allocated" && !isLapsedClaim && event.type !== "MatchEnded";
  return {
    ...moveOf(event, before),
    ...(hasMatch && { match: true }),
    ...(isBraked && hasMigrationEvidence(event) && { braked: true }),
  };
}

/** Reads the recording once, and keeps only the state and the subject's lines. */
export async function explain(recording: Recording, request: ExplainRequest): Promise<Explanation> {
  const { subject, all, sinceMs = -Infinity, untilMs = Infinity } = request;
  const state = recording.base;
  const snapshot = state.position > 0 ? { position: state.position, timeMs: state.timeMs } : undefined;
  if (sinceMs > untilMs) throw new UserError("--since is later than --until");
  if (snapshot && untilMs < snapshot.timeMs) {
    throw new UserError(`the history begins at ${describeTime(snapshot.timeMs)}, later than --until`);
  }
  const tracker = new SubjectTracker(subject, state);
  const demandTracker = new DemandTracker(subject, state, sinceMs);
  const timeline = new TimelineBuilder(request);
  const suggestions = new NameSuggestions(subject);
  if (!tracker.entity) {
    for (const { key } of state.entities()) suggestions.consider(key);
  }
  const fold = recording.isExcerpt ? foldExcerpted : foldRecord;
  let omitted = 0;
  let stopped = false;
  for await (const record of recording.records) {
    stopped = record.timeMs > untilMs;
    if (stopped) break;
    const { position, timeMs, commits } = fold(state, record);
    demandTracker.observeRecord();
    for (const { commit, changes } of commits) {
      for (const change of changes) {
        if (!tracker.entity && !change.before) suggestions.consider(change.event.entity);
        demandTracker.observe(change, timeMs);
        const relevance = tracker.observe(change, timeMs);
        if (relevance === "unrelated" || timeMs < sinceMs) continue;
        if (relevance === "routine" && !all) {
          omitted += 1;
          continue;
        }
        const circumstances = circumstancesOf(change, tracker.braked);
        const context = { position, timeMs, by: commit.by, life: tracker.nameUses, ...circumstances };
        const ended = change.event.entity === subject ? matchEndedIn(state, change, timeMs) : undefined;
        const isLogged = ended && commit.events.some(({ type }) => type === "MatchEnded");
        timeline.add(change.event, context, isLogged ? undefined : ended);
      }
    }
  }
  if (!stopped && state.position < recording.position) {
    throw new UserError(`the log broke off at position ${state.position} of ${recording.position}`);
  }
  if (!tracker.entity) throw notFound(request, snapshot, suggestions.hint());
  const endMs = Math.max(state.timeMs, Math.min(untilMs, recording.endMs));
  const demand = demandTracker.resultAt(endMs);
  const answer = summarize(tracker, state, demand, endMs).map(escapeControls);
  const asOf = { position: state.position, timeMs: state.timeMs };
  return {
    subject,
    answer,
    asOf,
    ...(snapshot && { snapshot }),
    ...(demand.summary && { demand: demand.summary }),
    ...(demand.uncounted && { uncounted: demand.uncounted }),
    timeline: timeline.lines,
    omitted,
  };
}
