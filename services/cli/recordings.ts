import { State } from "../../shared/domain/state.ts";
import { checkRecord, type LogRecord } from "../../shared/log/record.ts";
import type { Recording } from "../replay/recording.ts";
import { findStack, type GlobalOptions } from "./endpoints.ts";
import { openStream } from "./stream.ts";

/** All the history that the stack holds. */
export async function openRecording(_file: string | undefined, options: GlobalOptions): Promise<Recording> {
  const { logId, position, lines } = await openStream(await findStack(options), "records");
  async function* records(): AsyncGenerator<LogRecord> {
    for await (const { position, timeMs, ...record } of lines) {
      yield checkRecord(record, Number(position), Number(timeMs));
    }
  }
  return { base: new State(logId), position, endMs: Date.now(), redacted: false, records: records() };
}
