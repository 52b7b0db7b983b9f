import { openSync } from "node:fs";
import { type Logger, multistream, pino } from "pino";
import { linesTo, loggerOptions } from "../../../../shared/service/logger.ts";
import { escapeControls } from "../../../../shared/support/terminal.ts";

const LONGEST_LINE = 400;

/** One of pino's lines, for a person: no time, process or stack trace. */
export function shortLine(json: string): string {
  const { level, time: _time, pid: _pid, service, msg, err, ...fields } = JSON.parse(json);
  const details = Object.entries({ ...fields, ...(err && { cause: err.message ?? err }) }).map(
    ([key, value]) => ` ${key}=${JSON.stringify(value)}`,
  );
  const line = `${pino.levels.labels[level]}: ${service ? `${service}: ` : ""}${msg}${details.join("")}`;
  return escapeControls(line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}...` : line);
}

/** Everything goes to the file. Warnings and worse also go to standard error. */
export function stackLogger(path: string, level: string): Logger {
  const file = linesTo(openSync(path, "a", 0o600));
  const terminal = { write: (json: string) => console.error(shortLine(json)) };
  const streams = multistream([
    { level: "trace", stream: file },
    { level: "warn", stream: terminal },
  ]);
  return pino(loggerOptions(level), streams);
}
