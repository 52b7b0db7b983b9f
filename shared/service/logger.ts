import { destination, type Logger, type LoggerOptions, pino } from "pino";
import { harmlessLines } from "../support/terminal.ts";

/** People read logs in terminals, and JSON leaves DEL, C1 and the marks that reorder text as they are. */
export const loggerOptions = (level: string): LoggerOptions => ({
  level,
  base: { pid: process.pid },
  hooks: { streamWrite: harmlessLines },
});

/** JSON lines on standard error, written at once so that the last ones survive a crash. */
export const createLogger = (level: string): Logger => pino(loggerOptions(level), destination({ fd: 2, sync: true }));
