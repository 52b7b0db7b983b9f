import { type DestinationStream, destination, type Logger, type LoggerOptions, pino } from "pino";
import { escapeControlsInLines } from "../support/terminal.ts";

/** People read logs in terminals, and JSON leaves DEL, C1 and the marks that reorder text as they are. */
export const loggerOptions = (level: string): LoggerOptions => ({
  level,
  base: { pid: process.pid },
  hooks: { streamWrite: escapeControlsInLines },
});

const MAX_UNWRITTEN_BYTES = 2 ** 20;

/**
 * Writes each line at once, so that the last ones survive a crash. A full disk must not end a process through its log,
 * so lines that cannot be written wait for the next, up to a limit.
 */
export function linesTo(fd: number): DestinationStream {
  const stream = destination({ fd, sync: true, maxLength: MAX_UNWRITTEN_BYTES });
  // Once at its limit, the stream would never try the disk again.
  return stream.on("error", () => {}).on("drop", () => stream.write(""));
}

/** JSON lines on standard error. */
export const createLogger = (level: string): Logger => pino(loggerOptions(level), linesTo(2));
