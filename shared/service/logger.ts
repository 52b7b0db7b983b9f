import { type DestinationStream, destination, type Logger, type LoggerOptions, pino } from "pino";
import { escapeControlsInLines } from "../support/quote.ts";

/** Lines are escaped for terminals, because JSON leaves DEL, C1 controls and bidirectional marks as they are. */
export const loggerOptions = (level: string): LoggerOptions => ({
  level,
  base: { pid: process.pid },
  hooks: { streamWrite: escapeControlsInLines },
});

const MAX_UNWRITTEN_BYTES = 2 ** 20;

/**
 * Writes each line at once, so that the last ones survive a crash. A full disk must not end a process through its log,
 * so lines that cannot be written are buffered, up to a limit, and tried again with the next line.
 */
export function linesTo(fd: number): DestinationStream {
  const stream = destination({ fd, sync: true, maxLength: MAX_UNWRITTEN_BYTES });
  stream.on("error", () => {});
  // With a full buffer the stream drops lines and never tries the disk again. An empty write makes it try.
  stream.on("drop", () => stream.write(""));
  return stream;
}

/** JSON lines on standard error. */
export const createLogger = (level: string): Logger => pino(loggerOptions(level), linesTo(2));
