import { destination, type Logger, pino } from "pino";

/** JSON lines on standard error, written at once so that the last ones survive a crash. */
export const createLogger = (level: string): Logger =>
  pino({ level, base: { pid: process.pid } }, destination({ fd: 2, sync: true }));
