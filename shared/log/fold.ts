// Applies records to a state, and decides which of their commits count.
import { type Change, evolve } from "../domain/evolve/evolve.ts";
import type { LogPoint } from "../domain/evolve/resource.ts";
import type { State } from "../domain/state.ts";
import { LogDamagedError } from "./errors.ts";
import { timeAfter } from "./log-time.ts";
import type { Commit, LogRecord } from "./record.ts";

export interface FoldedCommit {
  commit: Commit;
  counted: boolean;
  /** Empty if the commit is void. */
  changes: Change[];
}

export interface FoldedRecord extends LogPoint {
  id: string;
  expired?: true | undefined;
  /** The log's time did not simply move on to the record's own, which was earlier or came from a wrong clock. */
  isOutOfOrder?: true | undefined;
  commits: FoldedCommit[];
}

/** Looks at ids and positions alone, never at domain rules or a clock, so that all readers agree. */
export function commitCounts(state: State, commit: Commit): boolean {
  if (commit.read < state.horizon) return false;
  for (const key in commit.expect) {
    if (state.versionOf(key) !== commit.expect[key]) return false;
  }
  return true;
}

export function applyCommit(state: State, commit: Commit, at: LogPoint): Change[] {
  const changes = commit.events.map((event) => evolve(state, event, at));
  const version = { commit: commit.id, position: at.position };
  // With the entity's own copy of its key, the state keeps that text once.
  for (const key of commit.changes) state.setVersion(state.server(key)?.key ?? key, version);
  return changes;
}

/** Applies a commit as its writer did, before it knew where and when the record would land. */
export const assumeCommit = (state: State, commit: Commit): Change[] =>
  applyCommit(state, commit, { position: state.position + 1, timeMs: commit.now });

export function foldRecord(state: State, record: LogRecord): FoldedRecord {
  if (record.position !== state.position + 1) {
    throw new LogDamagedError(`the log has a gap: position ${record.position} follows ${state.position}`);
  }
  if (record.log !== state.logId) {
    throw new LogDamagedError(
      `the record at position ${record.position} belongs to log ${record.log}, not ${state.logId}`,
    );
  }
  const at = { position: record.position, timeMs: timeAfter(state, record) };
  const isOutOfOrder = at.timeMs !== record.timeMs || at.timeMs < state.timeMs || undefined;
  const commits = record.commits.map((commit) => {
    const counted = !record.expired && commitCounts(state, commit);
    return { commit, counted, changes: counted ? applyCommit(state, commit, at) : [] };
  });
  state.position = at.position;
  state.timeMs = at.timeMs;
  state.recordId = record.id;
  state.format = Math.max(state.format, record.format);
  return { ...at, id: record.id, expired: record.expired, isOutOfOrder, commits };
}

/** For a record of an excerpt, which may follow a gap. It holds only commits that counted, and has the log's time. */
export function foldExcerpted(state: State, { position, timeMs, id, format, commits }: LogRecord): FoldedRecord {
  const at = { position, timeMs };
  const folded = commits.map((commit) => ({ commit, counted: true, changes: applyCommit(state, commit, at) }));
  Object.assign(state, at, { recordId: id, format: Math.max(state.format, format) });
  return { ...at, id, commits: folded };
}

/** This is hot: every controller calls it for every record. It uses loops because `flatMap` is slow. */
export function changesOf(record: FoldedRecord): Change[] {
  const all: Change[] = [];
  for (const { changes } of record.commits) {
    for (const change of changes) all.push(change);
  }
  return all;
}
