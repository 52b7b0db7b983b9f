export interface StoredRecord {
  /** Counts from 1, without gaps. */
  position: number;
  /** When the log stored it, by the log's own clock. */
  timeMs: number;
  data: Uint8Array;
}

export interface Head {
  logId: string;
  /** The oldest record still held; one past `position` if there is none. */
  first: number;
  /** The newest record; 0 if there never was one. */
  position: number;
  /** The log's own clock. */
  nowMs: number;
}

/** Ordered, durable bytes. What they mean is the business of `record.ts` and `fold.ts`. */
export interface Log {
  readonly maxRecordBytes: number;
  /** Why the log takes no records, if that is known. */
  readonly notReadyReason?: string | undefined;
  head(): Promise<Head>;
  /** Resolves with the position once durable. After a rejection it may have landed: resend the same id and bytes. */
  append(id: string, data: Uint8Array): Promise<number>;
  /**
   * The records from `from` on, without end. It finishes when `signal` aborts and throws when the feed breaks. A
   * record that is missing is passed over, so the caller checks positions. `maxAhead` limits how many records are
   * fetched before they are taken.
   */
  follow(from: number, signal: AbortSignal, maxAhead?: number): AsyncIterable<StoredRecord>;
  /** Drops every record before `position`. */
  trim(position: number): Promise<void>;
}
