// A crashed game's last output can hold secrets. Wherever a message quotes it, it comes last, after this mark.
export const OUTPUT_MARK = "last output: ";
const WITHHELD = `${OUTPUT_MARK}(withheld)`;

/** Removes the output from the `message` of an event, a pod's exit or a server's ending. */
export function withoutOutput<Value extends object>(value: Value): Value {
  if (!("message" in value) || typeof value.message !== "string") return value;
  return { ...value, message: value.message.replace(/last output: .*/s, WITHHELD) };
}

/** The same for every string of a JSON text, so that no field or sentence that quotes it is missed. */
export const withoutOutputInJson = (json: string): string => json.replace(/last output: (?:[^"\\]+|\\.)*/g, WITHHELD);

/** A runtime's report of a pod, as it may be logged. */
export const podReportToLog = <Report extends { exit?: object }>(report: Report, logsOutput: boolean): Report =>
  report.exit && !logsOutput ? { ...report, exit: withoutOutput(report.exit) } : report;
