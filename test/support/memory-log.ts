import type { Head, Log, StoredRecord } from "../../shared/log/log.ts";
import { type Clock, systemClock } from "../../shared/support/clock.ts";

/** A log in memory, for tests and the simulator. */
export class MemoryLog implements Log {
  readonly maxRecordBytes = 1024 * 1024;
  readonly #logId: string;
  readonly #clock: Clock;
  readonly #positionsById = new Map<string, number>();
  readonly #followers = new Set<() => void>();
  #records: StoredRecord[] = [];
  #first = 1;

  constructor(clock: Clock = systemClock, logId = "memory") {
    this.#clock = clock;
    this.#logId = logId;
  }

  get #last(): number {
    return this.#first + this.#records.length - 1;
  }

  async head(): Promise<Head> {
    return { logId: this.#logId, first: this.#first, position: this.#last, nowMs: this.#clock.now() };
  }

  async append(id: string, data: Uint8Array): Promise<number> {
    if (data.length > this.maxRecordBytes) throw new Error(`a record may have ${this.maxRecordBytes} bytes at most`);
    const earlier = this.#positionsById.get(id);
    if (earlier !== undefined) return earlier;
    const position = this.#last + 1;
    this.#records.push({ position, timeMs: this.#clock.now(), data });
    this.#positionsById.set(id, position);
    for (const wake of this.#followers) wake();
    return position;
  }

  async *follow(from: number, signal: AbortSignal): AsyncIterable<StoredRecord> {
    let resume = () => {};
    const wake = () => resume();
    this.#followers.add(wake);
    signal.addEventListener("abort", wake);
    try {
      let next = from;
      while (!signal.aborted) {
        const record = this.#records[Math.max(0, next - this.#first)];
        if (record) {
          next = record.position + 1;
          yield record;
        } else {
          await new Promise<void>((resolve) => {
            resume = resolve;
          });
        }
      }
    } finally {
      this.#followers.delete(wake);
      signal.removeEventListener("abort", wake);
    }
  }

  async trim(position: number): Promise<void> {
    const first = Math.min(Math.max(position, this.#first), this.#last + 1);
    this.#records = this.#records.slice(first - this.#first);
    this.#first = first;
  }
}
