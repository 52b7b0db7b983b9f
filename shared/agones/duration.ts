const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, ms: 1, s: 1_000, m: 60_000, h: 3_600_000 };
const TERM = /(\d+\.?\d*|\.\d+)(ns|us|ms|s|m|h)/g;
/** A century: the end of a longer one might not fit in a date. */
export const LONGEST_DURATION_MS = 100 * 365 * 24 * 3_600_000;

/** Parses a duration in Go's form, such as `2h45m`, which may be negative. Undefined if the text is not one. */
export function durationMs(text: string): number | undefined {
  // Go takes both the micro sign and the Greek letter mu.
  const terms = text.replace(/^[-+]/, "").replace(/[\u00b5\u03bc]s/g, "us");
  if (terms === "0") return 0;
  if (terms === "" || terms.length > 100 || terms.replace(TERM, "") !== "") return undefined;
  let totalMs = 0;
  for (const [, amount, unit = ""] of terms.matchAll(TERM)) totalMs += Number(amount) * (UNIT_MS[unit] ?? 0);
  const lengthMs = Math.min(Math.round(totalMs), LONGEST_DURATION_MS);
  return text.startsWith("-") ? -lengthMs : lengthMs;
}
