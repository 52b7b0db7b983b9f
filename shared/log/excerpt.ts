// Cuts what concerns one game server out of a log: its own events, those of its sets and nodes, the policies and the
// brake. The commit index says which records those are, so the work does not grow with the history of other servers.
import type { GameServer } from "../domain/entities.ts";
import type { Event } from "../domain/events.ts";
import { type EntityKey, kindOf, nodeKey } from "../domain/keys.ts";
import type { State } from "../domain/state.ts";
import type { Archive } from "./archive.ts";
import { CLOCK_TERM, CLUSTER_TERM, findRows, hashOf, linksTerm, type Row, RowBuffer, termOf } from "./commit-rows.ts";
import { foldRecord } from "./fold.ts";
import type { Head } from "./log.ts";
import { historyStart, type Range } from "./match-ranges.ts";
import type { Commit, LogRecord } from "./record.ts";
import type { Selection } from "./snapshot-format.ts";

export interface ExcerptSource {
  head: Head;
  /** The state with which history begins. */
  base(selection?: Selection): Promise<State>;
  /** The rows of the terms in all of history, in any order. It may give some twice, and some of other terms. */
  find(terms: string[]): Promise<Row[]>;
  recordAt(position: number): Promise<LogRecord>;
}

const NUMEROUS_LINE = /^\{"(?:version":"|entity":\{"key":"(?:gs|key)\/)/;

/** The server, and whatever it may depend on. That leaves out nearly all of a snapshot. */
function selectionFor(server: EntityKey): Selection {
  const quotedKey = JSON.stringify(server);
  return {
    keeps: (key) => key === server || ["node", "gss", "policy", "brake"].includes(kindOf(key)),
    passesOver: (text) => NUMEROUS_LINE.test(text) && !text.includes(quotedKey),
  };
}

/** For each position in the range that has rows, their values. The positions are in order. */
function byPosition(rows: Row[], { after, through }: Range): Map<number, Set<number>> {
  const values = new Map<number, Set<number>>();
  for (const { position, value } of rows.toSorted((a, b) => a.position - b.position)) {
    if (position > after && position <= through) values.set(position, (values.get(position) ?? new Set()).add(value));
  }
  return values;
}

/** The position before the first record that is later than `untilMs`. */
async function lastPositionAt(source: ExcerptSource, range: Range, outOfOrder: number[], untilMs: number) {
  const isLater = async (position: number) => (await source.recordAt(position)).timeMs > untilMs;
  // Times rise between the records that are out of order, so the search is by halves within one such stretch.
  const stretchEnds = [...outOfOrder.flatMap((position) => [position - 1, position]), range.through];
  let low = range.after;
  for (let high of stretchEnds) {
    if (high <= low) continue;
    if (!(await isLater(high))) {
      low = high;
      continue;
    }
    while (high - low > 1) {
      const middle = Math.floor((low + high) / 2);
      if (await isLater(middle)) high = middle;
      else low = middle;
    }
    break;
  }
  return low;
}

/** The commits with these numbers, each cut down to the wanted events. */
function wantedCommits({ commits }: LogRecord, numbers: Set<number>, isWanted: (event: Event) => boolean): Commit[] {
  return commits.flatMap((commit, number) => {
    const events = numbers.has(number) ? commit.events.filter(isWanted) : [];
    if (events.length === 0) return [];
    const changes = [...new Set(events.map(({ entity }) => entity))];
    return [{ ...commit, input: undefined, events, changes, expect: {} }];
  });
}

function nodesOf(server: GameServer | undefined): EntityKey[] {
  return [server?.pod?.nodeName, server?.placement?.nodeName].flatMap((name) => (name ? [nodeKey(name)] : []));
}

/** The sets and nodes of every server that has had the name. Undefined if none has had it. */
async function linksOf(source: ExcerptSource, server: EntityKey, base: State, rows: Map<number, Set<number>>) {
  let hasExisted = base.server(server) !== undefined;
  const links = new Set(nodesOf(base.server(server)));
  for (const [position, numbers] of rows) {
    const commits = wantedCommits(await source.recordAt(position), numbers, ({ entity }) => entity === server);
    for (const event of commits.flatMap(({ events }) => events)) {
      if (event.type === "GameServerApplied" || event.type === "GameServerCreated") hasExisted = true;
      if (event.type === "GameServerCreated") links.add(event.set);
      if (event.type === "PodScheduled" || event.type === "AddressAssigned") links.add(nodeKey(event.nodeName));
    }
  }
  return hasExisted ? links : undefined;
}

/** The index begins after a trimmed log's first record, but the base of a recovered log lies before that record. */
async function rowsOfFirstRecord(source: ExcerptSource): Promise<Buffer> {
  const rows = new RowBuffer();
  // Only the whole state can tell which of its commits count.
  rows.add(foldRecord(await source.base(), await source.recordAt(source.head.first)));
  return rows.bytes;
}

/** Undefined if history has no such server up to `untilMs`. */
export async function cutExcerpt(
  source: ExcerptSource,
  server: EntityKey,
  untilMs = Infinity,
): Promise<Archive | undefined> {
  const { head } = source;
  const base = await source.base(selectionFor(server));
  const unindexed = base.position < historyStart(head) ? await rowsOfFirstRecord(source) : Buffer.alloc(0);
  const find = async (terms: string[]) => findRows(unindexed, terms.map(hashOf)).concat(await source.find(terms));
  const history = { after: base.position, through: head.position };
  const clock = byPosition(await find([CLOCK_TERM]), history);
  const through =
    untilMs === Infinity ? head.position : await lastPositionAt(source, history, [...clock.keys()], untilMs);
  const range = { after: base.position, through };

  const linkRows = await find([linksTerm(server)]);
  const links = await linksOf(source, server, base, byPosition(linkRows, range));
  if (!links) return undefined;
  const terms = [server, CLUSTER_TERM, ...links];
  const rows = byPosition(linkRows.concat(await find(terms)), range);
  // The last record says up to where, and when, the excerpt holds.
  if (through > base.position && !rows.has(through)) rows.set(through, new Set());

  for (const { key } of [...base.all("node"), ...base.all("gss")]) {
    if (!links.has(key)) base.put(key, undefined);
  }
  base.versions.clear();

  const isWanted = (event: Event) => event.entity === server || terms.includes(termOf(event) ?? "");
  async function* records(): AsyncGenerator<LogRecord> {
    for (const [position, numbers] of rows) {
      const record = await source.recordAt(position);
      const [timeMs = record.timeMs] = clock.get(position) ?? [];
      yield { ...record, timeMs, commits: wantedCommits(record, numbers, isWanted) };
    }
  }
  return { base, position: through, endMs: head.nowMs, redacted: false, isExcerpt: true, records: records() };
}
