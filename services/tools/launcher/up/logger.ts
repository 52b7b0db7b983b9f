import { openSync } from "node:fs";
import { type Logger, multistream, pino } from "pino";
import { linesTo, loggerOptions } from "../../../../shared/service/logger.ts";
import { escapeControls } from "../../../../shared/support/quote.ts";

const LONGEST_LINE = 400;

/** Shortens one of pino's lines for a person, who needs no time, process id or stack trace. */
function forTerminal(json: string): string {
  const { level, time: _time, pid: _pid, service, msg, err, ...fields } = JSON.parse(json);
  if (err) fields.cause = err.message ?? err;
  const details = Object.entries(fields).map(([key, value]) => ` ${key}=${JSON.stringify(value)}`);
  const source = service ? `${service}: ` : "";
  const line = `${pino.levels.labels[level]}: ${source}${msg}${details.join("")}`;
  return escapeControls(line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}...` : line);
}

/** Everything goes to the file. Warnings and worse also go to standard error. */
export function stackLogger(path: string, level: string): Logger {
  const file = linesTo(openSync(path, "a", 0o600));
  const terminal = { write: (json: string) => console.error(forTerminal(json)) };
  const streams = multistream([
    { level: "trace", stream: file },
    { level: "warn", stream: terminal },
  ]);
  return pino(loggerOptions(level), streams);
}
