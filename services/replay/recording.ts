import type { State } from "../../shared/domain/state.ts";
import type { LogRecord } from "../../shared/log/record.ts";

/** A stretch of a log, from a running stack or from an archive. It can be read once. */
export interface Recording {
  /** The state before the first record. It is the reader's own, to fold the records into. */
  base: State;
  /** The position of its last record. */
  position: number;
  /** When its evidence ends: the end of the exported range, or the log's clock for a running stack. */
  endMs: number;
  /** Users' values were replaced by pseudonyms. */
  redacted: boolean;
  records: AsyncIterable<LogRecord> | Iterable<LogRecord>;
}
