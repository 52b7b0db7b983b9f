// What is kept of a pod's output: its last lines in the log, and its files on disk.
import type { Pod } from "../../../shared/domain/entities.ts";
import { OUTPUT_MARK } from "../../../shared/domain/game-output.ts";

const LAST_LINES = 5;
const MAX_OUTPUT_LENGTH = 600;
/** Control characters, with the rest of a colour code if one follows, and invisible formatting characters. */
const UNPRINTABLE = /\p{Cc}(\[[\d;]*m)?|\p{Cf}/gu;
/** The exit codes that, by convention, mean that a program never ran. */
const EXIT_CODE_HINTS = new Map([
  [126, "the program, or one that it calls, cannot be executed"],
  [127, "the program, or one that it calls, was not found"],
]);
/** This many of the newest pods without a match are kept all the same, since they show why a build does not start. */
const KEPT_WITHOUT_MATCH = 5;

/** The end of the output as one line, without colours or control characters, since it will be shown in terminals. */
export function lastLines(output: string): string {
  const lines = output
    .split(/[\r\n]+/)
    .map((line) => line.replaceAll("\t", " ").replace(UNPRINTABLE, "").trim())
    .filter(Boolean);
  const characters = [...lines.slice(-LAST_LINES).join(" | ")];
  return characters.slice(-MAX_OUTPUT_LENGTH).join("");
}

/** Describes a game's exit for the log. A code above 128 stands for a signal, whose name is looked up in `signals`. */
export function exitOf(
  exitCode: number,
  output: string,
  signals: Readonly<Record<string, number>>,
  isOutOfMemory = false,
): Pod["exit"] {
  const exit: Pod["exit"] = { exitCode };
  const signal = Object.keys(signals).find((name) => signals[name] === exitCode - 128);
  if (signal) exit.signal = signal;

  const sentences: string[] = [];
  if (isOutOfMemory) sentences.push("OOMKilled: it ran out of memory");
  const hint = EXIT_CODE_HINTS.get(exitCode);
  if (hint) sentences.push(hint);
  const lines = exitCode === 0 ? "" : lastLines(output);
  if (lines) sentences.push(OUTPUT_MARK + lines);
  if (sentences.length > 0) exit.message = sentences.join("; ");
  return exit;
}

/**
 * The index of the deleted pod whose output goes when too many are kept. The pods are given oldest first. Those without
 * a match go first, so that a crash loop does not push out the output of matches.
 */
export function nextToEvict(pods: readonly { hadMatch: boolean }[]): number {
  const withoutMatch = pods.filter(({ hadMatch }) => !hadMatch).length;
  const halfOfKept = Math.floor((pods.length - 1) / 2);
  if (withoutMatch > Math.min(KEPT_WITHOUT_MATCH, halfOfKept)) return pods.findIndex(({ hadMatch }) => !hadMatch);
  return pods.findIndex(({ hadMatch }) => hadMatch);
}
