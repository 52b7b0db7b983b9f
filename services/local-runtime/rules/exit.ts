import type { Pod } from "../../../shared/domain/entities.ts";
import { OUTPUT_MARK } from "../../../shared/domain/game-output.ts";

const LAST_LINES = 5;
const MAX_OUTPUT_LENGTH = 600;
/** A shell's statuses for a program that never ran. */
const NEVER_RAN = new Map([
  [126, "the program, or one that it calls, cannot be executed"],
  [127, "the program, or one that it calls, was not found"],
]);

/** One line without colours or control characters, since it will be shown in terminals. */
export function lastLines(output: string): string {
  const lines = output
    .split(/[\r\n]+/)
    .map((line) => line.replace(/\p{Cc}(\[[\d;]*m)?|\p{Cf}/gu, (found) => (found === "\t" ? " " : "")).trim())
    .filter(Boolean);
  return [...lines.slice(-LAST_LINES).join(" | ")].slice(-MAX_OUTPUT_LENGTH).join("");
}

/** `status` is a shell's: 128 and a signal's number for a process that the signal ended. */
export function exitOf(status: number, output: string, signals: Readonly<Record<string, number>>): Pod["exit"] {
  const signal = Object.keys(signals).find((name) => signals[name] === status - 128);
  const lines = status === 0 ? "" : lastLines(output);
  const message = [NEVER_RAN.get(status), lines && OUTPUT_MARK + lines].filter(Boolean).join("; ");
  return { exitCode: status, ...(signal && { signal }), ...(message && { message }) };
}
