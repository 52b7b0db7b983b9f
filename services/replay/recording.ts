import type { State } from "../../shared/domain/state.ts";
import type { LogRecord } from "../../shared/log/record.ts";

/** A stretch of a log, from a running stack or from an archive. It can be read once. */
export interface Recording {
  /** The state before the first record. It is the reader's own, to fold the records into. */
  base: State;
  /** The position of its last record. */
  position: number;
  records: AsyncIterable<LogRecord> | Iterable<LogRecord>;
}
