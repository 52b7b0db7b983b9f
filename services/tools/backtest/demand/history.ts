// Reads a fleet's demand, and its servers' start times, from a recording of the log.
import type { FleetSpec } from "../../../../shared/agones/specs.ts";
import { duration } from "../../../../shared/console/duration.ts";
import { pluralize } from "../../../../shared/domain/describe.ts";
import type { GameServer } from "../../../../shared/domain/entities.ts";
import type { Change } from "../../../../shared/domain/evolve/evolve.ts";
import { DEMAND_LEVEL } from "../../../../shared/domain/format.ts";
import { asServer, fleetOf, isBeforeReady, isLive } from "../../../../shared/domain/game-server.ts";
import type { EntityKey } from "../../../../shared/domain/keys.ts";
import { isInMatch } from "../../../../shared/domain/matches.ts";
import { isShadow } from "../../../../shared/domain/takeover.ts";
import { changesOf, foldRecord } from "../../../../shared/log/fold.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { describeRange, type Recording } from "../../replay/recording.ts";
import {
  DAY_MS,
  MAX_REQUESTS,
  MAX_SPAN_DAYS,
  packRequests,
  periodOf,
  type Requests,
  type StartTimes,
} from "./demand.ts";
import { RequestTracker, type TrackedRequest } from "./request-tracker.ts";

export interface HistoryQuery {
  fleet: EntityKey;
  sinceMs?: number;
  untilMs?: number;
  refusalsAreRetries?: boolean;
}

export interface RecordedDemand {
  requests: Requests;
  /** Absent if the recording shows no server's start. */
  startTimes?: StartTimes;
  /** The fleet's last spec. */
  fleetSpec: FleetSpec;
  /** What had to be assumed. */
  notes: string[];
}

/** An allocation this long after the period may still turn out to be for a request within it. */
const LONGEST_WAIT_MS = 3_600_000;

class FleetHistory {
  readonly #query: Required<HistoryQuery>;
  readonly #tracker: RequestTracker;
  readonly #requests: TrackedRequest[] = [];
  readonly #running = new Map<EntityKey, TrackedRequest>();
  readonly #starts: { createdMs: number; takesMs: number }[] = [];
  reallocations = 0;

  constructor({ fleet, sinceMs = -Infinity, untilMs = Infinity, refusalsAreRetries = false }: HistoryQuery) {
    this.#query = { fleet, sinceMs, untilMs, refusalsAreRetries };
    this.#tracker = new RequestTracker((request) => this.#add(request), refusalsAreRetries);
  }

  see({ event, ...change }: Change, now: number): void {
    const { fleet } = this.#query;
    if (event.type === "UnmetDemandCounted" && event.entity === fleet) this.#tracker.reported(event, now);
    const before = asServer(change.before);
    const after = asServer(change.after);
    if (!before) return;
    const match = this.#running.get(before.key);
    if (match && !(after && isInMatch(after))) {
      match.endedMs = now;
      this.#running.delete(before.key);
    }
    // A server that a take-over or a recovery adopts is made and changed at once, which is no start and no request.
    if (!after || fleetOf(before) !== fleet || before.createdMs >= now) return;
    if (isBeforeReady(before) && !isBeforeReady(after) && isLive(after)) this.addStart(before, now);
    if (event.type !== "Allocated" || event.via === "recovery" || !isInMatch(after)) return;
    if (!isInMatch(before)) this.#running.set(after.key, this.#tracker.allocated(now));
    else if (event.via === "allocator" && this.#isInPeriod(now)) this.reallocations += 1;
  }

  addStart({ createdMs }: GameServer, readyMs: number): void {
    if (readyMs <= createdMs) return;
    // Of the starts outside the period, only the nearest can be of use.
    if (createdMs > this.#query.untilMs && this.#starts.length > 0) return;
    if (readyMs < this.#query.sinceMs) this.#starts.length = 0;
    this.#starts.push({ createdMs, takesMs: readyMs - createdMs });
  }

  startTimes(): StartTimes | undefined {
    const starts = this.#starts.sort((a, b) => a.createdMs - b.createdMs);
    if (starts.length === 0) return undefined;
    return {
      fromMs: Float64Array.from(starts, ({ createdMs }) => createdMs),
      takesMs: Float64Array.from(starts, ({ takesMs }) => takesMs),
    };
  }

  finish(): TrackedRequest[] {
    this.#tracker.finish();
    return this.#requests.filter(({ timeMs }) => this.#isInPeriod(timeMs));
  }

  #isInPeriod(timeMs: number): boolean {
    return timeMs >= this.#query.sinceMs && timeMs <= this.#query.untilMs;
  }

  #add(request: TrackedRequest): void {
    const { sinceMs, untilMs } = this.#query;
    if (request.timeMs < sinceMs || request.timeMs > untilMs + LONGEST_WAIT_MS) return;
    if (this.#requests.push(request) <= MAX_REQUESTS) return;
    throw new UserError(
      `the history has more requests than the limit of ${MAX_REQUESTS}; shorten it with --since and --until, or try --refusals-are-retries`,
    );
  }
}

function medianLengthOf(requests: TrackedRequest[]): number | undefined {
  const ended = requests.filter(({ endedMs }) => endedMs !== undefined);
  const lengths = Float64Array.from(ended, ({ servedMs = 0, endedMs = 0 }) => endedMs - servedMs).sort();
  return lengths[lengths.length >> 1];
}

/** Gives each request a length. That of a match which had not ended, or was never played, has to be assumed. */
function withLengths(tracked: TrackedRequest[], endMs: number): Pick<RecordedDemand, "requests" | "notes"> {
  const medianMs = medianLengthOf(tracked);
  function lengthOf({ timeMs, servedMs, endedMs }: TrackedRequest): number {
    const untilEndMs = Math.max(0, endMs - timeMs);
    if (servedMs === undefined) return medianMs ?? untilEndMs;
    return endedMs === undefined ? Math.max(untilEndMs, medianMs ?? 0) : Math.max(0, endedMs - servedMs);
  }
  const count = (isCounted: (request: TrackedRequest) => unknown) => tracked.filter(isCounted).length;
  const running = count(({ servedMs, endedMs }) => servedMs !== undefined && endedMs === undefined);
  const unserved = count(({ servedMs }) => servedMs === undefined);
  const anonymous = count(({ isAnonymous }) => isAnonymous);
  const assumed = medianMs === undefined ? "until the history ends" : `for the median length, ${duration(medianMs)}`;
  const notes = [
    running > 0 && `${running} of the matches had not ended. Each plays at least until the history ends.`,
    unserved > 0 && `${pluralize(unserved, "request")} never got a server of this fleet. Each plays ${assumed}.`,
    anonymous > 0 &&
      `${pluralize(anonymous, "refusal")} had no idempotency key, and each counts as a request. If your matchmaker retries without a key, that overstates demand: add --refusals-are-retries.`,
  ];
  const requests = packRequests(tracked.map((request) => ({ timeMs: request.timeMs, lengthMs: lengthOf(request) })));
  return { requests, notes: notes.filter((note) => note !== false) };
}

/** It reads past `untilMs`, to learn when the period's matches ended. */
export async function readDemandHistory(recording: Recording, query: HistoryQuery): Promise<RecordedDemand> {
  const { base: state, endMs } = recording;
  const covered = `the history, which covers ${describeRange(recording)}`;
  const history = new FleetHistory(query);
  let fleetSpec = state.fleet(query.fleet)?.spec;
  let lacksMisses = false;
  for (const server of state.all("gs")) {
    if (server.readiedMs !== undefined && fleetOf(server) === query.fleet) history.addStart(server, server.readiedMs);
  }
  try {
    for await (const record of recording.records) {
      const folded = foldRecord(state, record);
      for (const change of changesOf(folded)) history.see(change, folded.timeMs);
      fleetSpec = state.fleet(query.fleet)?.spec ?? fleetSpec;
      lacksMisses ||= state.level < DEMAND_LEVEL && folded.timeMs >= (query.sinceMs ?? 0);
    }
  } finally {
    await recording.close?.();
  }

  if (!fleetSpec) {
    const others = Array.from(state.all("fleet"), ({ key }) => key).slice(0, 10);
    throw new UserError(
      `${query.fleet} is not in ${covered}${others.length > 0 ? `; it has ${others.join(", ")}` : ""}`,
    );
  }
  const tracked = history.finish();
  if (tracked.length === 0) throw new UserError(`${query.fleet} had no request in the chosen part of ${covered}`);
  const { requests, notes } = withLengths(tracked, endMs);
  const { firstMs, lastMs } = periodOf(requests);
  if (lastMs - firstMs > MAX_SPAN_DAYS * DAY_MS) {
    throw new UserError(`the history is longer than the limit of ${MAX_SPAN_DAYS} days; shorten it with --since`);
  }
  if (lacksMisses || isShadow(state)) {
    notes.push("A shadow's log, or one at format level 1, has no missed requests, so only allocations count there.");
  }
  if (history.reallocations > 0) {
    notes.push(`Left out: ${pluralize(history.reallocations, "allocation")} of a server that already had a match.`);
  }
  return { requests, startTimes: history.startTimes(), fleetSpec, notes };
}
