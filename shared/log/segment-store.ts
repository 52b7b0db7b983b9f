// What the match index and the commit index share: segments that each cover a range of the log, in one bucket.
import type { NatsConnection } from "nats";
import type { Logger } from "pino";
import { Bucket, MATCH_BUCKET } from "./bucket.ts";
import type { Range } from "./match-ranges.ts";

export interface StoredSegment extends Range {
  name: string;
  logId: string;
}

/** The indexes have a bucket of their own, so that nothing that looks for snapshots, in any release, ever meets them. */
export abstract class SegmentStore<Segment extends StoredSegment> {
  protected readonly bucket: Bucket;
  readonly #logger: Logger;

  constructor(connection: NatsConnection, logger: Logger) {
    this.bucket = new Bucket(connection, { name: MATCH_BUCKET });
    this.#logger = logger;
  }

  /** Undefined for a name of the other index. */
  protected abstract parseName(name: string): Segment | undefined;

  /** Those of every log. */
  async listAll(): Promise<Segment[]> {
    const names = await this.bucket.names();
    return names.flatMap((name) => this.parseName(name) ?? []);
  }

  async list(logId: string): Promise<Segment[]> {
    const segments = await this.listAll();
    return segments.filter((segment) => segment.logId === logId);
  }

  remove({ name }: Pick<Segment, "name">): Promise<void> {
    return this.bucket.removeNamed(name);
  }

  /**
   * Call it for a segment that could not be read. Mostly the archivist has merged or dropped it since it was listed,
   * which is no fault. One that is still there is corrupt, and is removed so that the archivist makes it again.
   */
  protected async removeIfCorrupt(segment: Segment): Promise<void> {
    if (!(await this.bucket.has(segment))) return;
    this.#logger.warn({ segment: segment.name }, "a segment of the index is corrupt; it will be made again");
    await this.remove(segment);
  }
}
