// The rows of the commit index, which says where in the log the commits about a server, a node or a set are.
//
// A row is the hash of a term, a position and a value. Rows are packed into buffers, so that they cost the garbage
// collector nothing. Two terms may have one hash, so whoever reads a commit still checks its events.
import type { Event, EventType } from "../domain/events.ts";
import { type EntityKey, kindOf } from "../domain/keys.ts";
import type { FoldedRecord } from "./fold.ts";

export const ROW_BYTES = 16;
const POSITION_AT = 4;
const VALUE_AT = 10;
const NUMBER_BYTES = 6;

export interface Row {
  position: number;
  /** The number of a commit that counted, within its record. For `CLOCK_TERM` it is the log's time. */
  value: number;
}

/** The term of the policies and the brake. */
export const CLUSTER_TERM = "cluster";
/** The term of the records that are out of order. After any other record, the log's time is that record's own. */
export const CLOCK_TERM = "clock";
/** The term of the events that make a server, or name its set or its node. Its other events have its key as theirs. */
export const linksTerm = (server: EntityKey): string => `links/${server}`;

const LINK_EVENTS: ReadonlySet<EventType> = new Set([
  "GameServerApplied",
  "GameServerCreated",
  "PodScheduled",
  "AddressAssigned",
]);

/** Undefined for an event that no server's history needs. */
export function termOf({ type, entity }: Event): string | undefined {
  switch (kindOf(entity)) {
    case "gs":
      return LINK_EVENTS.has(type) ? linksTerm(entity) : entity;
    case "node":
      return entity;
    case "gss":
      // A new server takes its spec from its set. The set's resizes are the history of the other servers.
      return type === "GameServerSetApplied" || type === "GameServerSetDeleted" ? entity : undefined;
    case "policy":
    case "brake":
      return CLUSTER_TERM;
    default:
      return undefined;
  }
}

/** This is FNV-1a, and part of the stored format. */
export function hashOf(term: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < term.length; index++) hash = Math.imul(hash ^ term.charCodeAt(index), 0x01000193);
  return hash >>> 0;
}

export const hashAt = (rows: Buffer, offset: number): number => rows.readUInt32LE(offset);
const positionAt = (rows: Buffer, offset: number): number => rows.readUIntLE(offset + POSITION_AT, NUMBER_BYTES);

/** Rows in the order of the log. A row never changes once it is added, so `bytes` may be kept. */
export class RowBuffer {
  #buffer: Buffer = Buffer.alloc(0);
  #length = 0;

  get bytes(): Buffer {
    return this.#buffer.subarray(0, this.#length);
  }

  get length(): number {
    return this.#length;
  }

  add({ position, timeMs, isOutOfOrder, commits }: FoldedRecord): void {
    if (isOutOfOrder) this.#addRow(CLOCK_TERM, position, timeMs);
    commits.forEach(({ changes }, number) => {
      let lastTerm: string | undefined;
      for (const { event } of changes) {
        const term = termOf(event);
        if (term !== undefined && term !== lastTerm) this.#addRow(term, position, number);
        lastTerm = term;
      }
    });
  }

  /** Drops at least half of the rows. Returns the position beyond which it still has all. */
  dropOlderHalf(): number {
    const middle = Math.floor(this.#length / ROW_BYTES / 2) * ROW_BYTES;
    const position = positionAt(this.#buffer, middle);
    this.#buffer = rowsIn(this.bytes, { after: position, through: Infinity });
    this.#length = this.#buffer.length;
    return position;
  }

  #addRow(term: string, position: number, value: number): void {
    const offset = this.#length;
    if (offset === this.#buffer.length) {
      // The system gives memory to the pages of this only as they are written.
      const larger = Buffer.allocUnsafeSlow(2 * offset + ROW_BYTES);
      this.#buffer.copy(larger);
      this.#buffer = larger;
    }
    this.#buffer.writeUInt32LE(hashOf(term), offset);
    this.#buffer.writeUIntLE(position, offset + POSITION_AT, NUMBER_BYTES);
    this.#buffer.writeIntLE(value, offset + VALUE_AT, NUMBER_BYTES);
    this.#length += ROW_BYTES;
  }
}

/** A copy of the rows that lie in a range of the log. */
export function rowsIn(rows: Buffer, { after, through }: { after: number; through: number }): Buffer {
  const kept = Buffer.allocUnsafeSlow(rows.length);
  let length = 0;
  for (let offset = 0; offset < rows.length; offset += ROW_BYTES) {
    const position = positionAt(rows, offset);
    if (position > after && position <= through) length += copyRow(rows, offset, kept, length);
  }
  return kept.subarray(0, length);
}

/** For so few bytes, a loop is much quicker than `Buffer.copy`. */
function copyRow(source: Buffer, from: number, target: Buffer, to: number): number {
  for (let index = 0; index < ROW_BYTES; index++) target[to + index] = source[from + index] ?? 0;
  return ROW_BYTES;
}

export function sortedByHash(rows: Buffer): Buffer {
  // With a row's hash above its offset in one number, the native sort does the work and needs no callback.
  const order = new BigUint64Array(rows.length / ROW_BYTES);
  for (let index = 0; index < order.length; index++) {
    order[index] = (BigInt(hashAt(rows, index * ROW_BYTES)) << 32n) | BigInt(index * ROW_BYTES);
  }
  const sorted = Buffer.allocUnsafeSlow(rows.length);
  let length = 0;
  for (const entry of order.sort()) length += copyRow(rows, Number(BigInt.asUintN(32, entry)), sorted, length);
  return sorted;
}

export function findRows(rows: Buffer, hashes: number[]): Row[] {
  const found: Row[] = [];
  const view = new DataView(rows.buffer, rows.byteOffset, rows.length);
  for (const hash of hashes) {
    for (let offset = 0; offset < rows.length; offset += ROW_BYTES) {
      if (view.getUint32(offset, true) !== hash) continue;
      found.push({ position: positionAt(rows, offset), value: rows.readIntLE(offset + VALUE_AT, NUMBER_BYTES) });
    }
  }
  return found;
}
