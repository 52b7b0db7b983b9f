// `matchyard replay --set`: what would have become of each server under other migration policies?

import type { State } from "../../../../shared/domain/state.ts";
import { isShadow } from "../../../../shared/domain/takeover.ts";
import { changesOf, foldRecord } from "../../../../shared/log/fold.ts";
import type { LogRecord } from "../../../../shared/log/record.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { nodesWithSuspects, OpenIncidents } from "../incidents.ts";
import type { Recording, Until } from "../recording.ts";
import type { ServerDifference } from "./divergences.ts";
import { PendingWork } from "./pending-work.ts";
import type { Overrides } from "./policies.ts";
import { PolicyReplay } from "./policy-replay.ts";

export interface PolicyResult {
  settings: Overrides;
  differences: ServerDifference[];
  matchesSaved: number;
  matchesLost: number;
  /** The number of servers whose replayed outcome the evidence leaves open. */
  unknown: number;
  assumedReads: number;
}

export interface WhatIfResult {
  /** One for each policy, in their order. */
  outcomes: PolicyResult[];
  /** Where the evidence ends. */
  position: number;
  endMs: number;
  /** For how long the recording shows reads, or decisions, to have been overdue. */
  runtimeAwayMs: number;
  migrationAwayMs: number;
}

export interface ReplayScope {
  until?: Until;
  /** Reads on past the time of `until`, to settle the suspicions that are open then. Later ones are left out. */
  followsOpenSuspicions?: boolean;
  namespace?: string | undefined;
}

/** A shorter wait is ordinary latency. It delays the replay all the same, but is not reported. */
const OUTAGE_AFTER_MS = 5_000;

const hasRead = ({ commits }: LogRecord): boolean =>
  commits.some(({ events }) => events.some(({ type }) => type === "NodeRead"));

function resultOf(replay: PolicyReplay, namespace: string | undefined): PolicyResult {
  const { overrides, assumedReads } = replay;
  const sortKey = (difference: ServerDifference) => `${difference.namespace} ${difference.gameServer}`;
  const differences = replay
    .differences()
    .filter((difference) => !namespace || difference.namespace === namespace)
    .sort((a, b) => Number(sortKey(a) > sortKey(b)) - Number(sortKey(a) < sortKey(b)));
  return {
    settings: overrides,
    differences,
    matchesSaved: differences.filter(({ match }) => match === "saved").length,
    matchesLost: differences.filter(({ match }) => match === "lost").length,
    unknown: differences.filter(({ replayed }) => replayed === "unknown").length,
    assumedReads,
  };
}

/**
 * Moves the replays through the recording. The replayed services are no more available than the recorded ones were:
 * nothing is decided while the recording has a decision due, and nothing is read while it has a read due.
 */
class ReplayDriver {
  readonly replays: PolicyReplay[];
  runtimeAwayMs = 0;
  migrationAwayMs = 0;
  /** The recording's own state, and the work that its services have yet to do. */
  readonly #state: State;
  readonly #pending: PendingWork;
  #decisionDueSinceMs: number | undefined;
  #advancedToMs = -Infinity;
  #openIncidents: OpenIncidents | undefined;

  constructor(state: State, policies: readonly Overrides[]) {
    this.#state = state;
    this.replays = policies.map((overrides) => new PolicyReplay(state, overrides));
    this.#pending = new PendingWork(state);
  }

  add(record: LogRecord): void {
    const state = this.#state;
    // Changes within one instant are seen together.
    if (record.timeMs > state.timeMs || hasRead(record)) this.advanceTo(Math.max(record.timeMs, state.timeMs));
    const folded = foldRecord(state, record);
    if (!isShadow(state)) {
      for (const change of changesOf(folded)) this.#pending.observe(change);
    }
    const at = { position: folded.position, timeMs: folded.timeMs };
    for (const replay of this.replays) {
      for (const commit of folded.commits) replay.follow(commit, at);
    }
  }

  /** Lets time pass without a record. The replays make the decisions and reads that fall due meanwhile. */
  advanceTo(toMs: number): void {
    const nowMs = this.#state.timeMs;
    // A shadow makes no decisions, so none is ever due. ShadowEvidence allows for the gaps in its recording.
    const isServiceUp = isShadow(this.#state) || !this.#pending.nextDecision(nowMs);
    const readDueMs = this.#pending.nextRead()?.dueMs ?? Infinity;
    if (isServiceUp) this.#decisionDueSinceMs = undefined;
    else this.#decisionDueSinceMs ??= nowMs;
    this.runtimeAwayMs += this.#outageMs(readDueMs, toMs);
    this.migrationAwayMs += this.#outageMs(this.#decisionDueSinceMs ?? Infinity, toMs);
    this.#advancedToMs = toMs;
    for (const replay of this.replays) {
      if (isServiceUp) replay.decideAll();
      replay.assumeReads(Math.min(toMs, readDueMs), isServiceUp);
    }
  }

  /** For work that has been due since `dueMs`, the part of the wait up to `toMs` that is not yet counted. */
  #outageMs(dueMs: number, toMs: number): number {
    if (toMs - dueMs <= OUTAGE_AFTER_MS) return 0;
    return toMs - Math.max(this.#state.timeMs, dueMs, this.#advancedToMs);
  }

  /** Whether an incident that was under way at `periodEndMs` is still open at `laterMs`, on either side. */
  hasOpenIncident(periodEndMs: number, laterMs: number): boolean {
    const state = this.#state;
    // The records of the last instant may have settled it, once the replayed rules have seen them.
    if (laterMs > state.timeMs) this.advanceTo(Math.max(periodEndMs, state.timeMs));
    if (!this.#openIncidents) {
      for (const replay of this.replays) replay.ignoreLaterSuspicions();
      this.#openIncidents = new OpenIncidents(periodEndMs, () => [
        ...nodesWithSuspects(state),
        ...this.replays.flatMap((replay) => replay.unsettledNodes()),
      ]);
    }
    return this.#openIncidents.anyOpenAt(laterMs);
  }
}

/** Where a replay stops. It throws if that is outside the recording, except for a time after its end. */
export function checkUntil(recording: Recording, until: Until): { position: number; timeMs: number } {
  const { base } = recording;
  const { position = recording.position, timeMs = Infinity } = until;
  if (position > recording.position) {
    throw new UserError(`there is no position ${position}: the log ends at ${recording.position}`);
  }
  if (position < base.position || timeMs < base.timeMs) {
    const start = `position ${base.position}, ${new Date(base.timeMs).toISOString()}`;
    throw new UserError(`that is before the recording, which begins at ${start}`);
  }
  return { position, timeMs };
}

/** Runs the migration rules again under each policy, in one pass over the recording. */
export async function runReplays(
  recording: Recording,
  policies: readonly Overrides[],
  until: Until = {},
  followsOpenSuspicions = false,
) {
  const { base: state } = recording;
  const { position, timeMs } = checkUntil(recording, until);
  const driver = new ReplayDriver(state, policies);
  const readsOnTo = (laterMs: number) => followsOpenSuspicions && driver.hasOpenIncident(timeMs, laterMs);

  let stoppedByTime = false;
  for await (const record of recording.records) {
    if (record.position > position) break;
    stoppedByTime = record.timeMs > timeMs && !readsOnTo(record.timeMs);
    if (stoppedByTime) break;
    driver.add(record);
  }
  if (!stoppedByTime && state.position < position) {
    throw new UserError(`the log broke off at position ${state.position} of ${position}`);
  }

  /** The time up to which it is known that nothing more happened. */
  function knownUntilMs(): number {
    if (stoppedByTime) return timeMs;
    if (recording.endMs > timeMs && readsOnTo(recording.endMs)) return recording.endMs;
    return until.position === undefined ? Math.min(timeMs, recording.endMs) : state.timeMs;
  }
  const endMs = Math.max(knownUntilMs(), state.timeMs);
  driver.advanceTo(endMs);
  const { replays, runtimeAwayMs, migrationAwayMs } = driver;
  return { replays, position: state.position, endMs, runtimeAwayMs, migrationAwayMs };
}

export async function replayUnder(
  recording: Recording,
  policies: readonly Overrides[],
  { until, followsOpenSuspicions, namespace }: ReplayScope = {},
): Promise<WhatIfResult> {
  const { replays, ...evidence } = await runReplays(recording, policies, until, followsOpenSuspicions);
  return { outcomes: replays.map((replay) => resultOf(replay, namespace)), ...evidence };
}

/** What a reader of the result should know, a sentence each. */
export function caveats({ outcomes, endMs, runtimeAwayMs, migrationAwayMs }: WhatIfResult): string[] {
  const seconds = (ms: number) => `${Math.round(ms / 1000)} s`;
  const sentences: string[] = [];
  if (outcomes.some(({ assumedReads }) => assumedReads > 0)) {
    sentences.push("Where no live read was recorded, the node's last logged addresses were assumed.");
  }
  if (outcomes.some(({ unknown }) => unknown > 0)) {
    const end = new Date(endMs).toISOString();
    sentences.push(`Unknown: the evidence, which ends at ${end}, does not settle the suspicion.`);
  }
  if (runtimeAwayMs > 0) {
    sentences.push(`Reads were overdue for ${seconds(runtimeAwayMs)}, and none was assumed in that time.`);
  }
  if (migrationAwayMs > 0) {
    sentences.push(`The migration service was away for ${seconds(migrationAwayMs)}, in the replay too.`);
  }
  return sentences;
}
