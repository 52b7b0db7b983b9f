const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, ms: 1, s: 1_000, m: 60_000, h: 3_600_000 };
const TERM = /(\d+\.?\d*|\.\d+)(ns|us|ms|s|m|h)/g;
/** A century: the end of a longer one might not fit in a date. */
export const LONGEST_DURATION_MS = 100 * 365 * 24 * 3_600_000;

/** Go's form, such as `2h45m`, which may be negative. Nothing if the text is not one. */
export function durationMs(text: string): number | undefined {
  // Both the micro sign and the Greek letter.
  const terms = text.replace(/^[-+]/, "").replace(/[\u00b5\u03bc]s/g, "us");
  if (terms === "0") return 0;
  if (terms === "" || terms.length > 100 || terms.replace(TERM, "") !== "") return undefined;
  const total = [...terms.matchAll(TERM)].reduce(
    (sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0),
    0,
  );
  return Math.min(Math.round(total), LONGEST_DURATION_MS) * (text.startsWith("-") ? -1 : 1);
}
