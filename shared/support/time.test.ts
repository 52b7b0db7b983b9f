import { expect, test } from "vitest";
import { parseTime } from "./time.ts";

const NOW = Date.UTC(2026, 2, 1, 18, 30);

test.each([
  ...["now", " NOW ", "2026-03-01T18:30:00Z", "2026-03-01t18:30z", "2026-03-01 18:30 UTC", "20260301T183000Z"],
  ...["2026-03-01T19:30+01", "2026-03-01 13:30:00 -0500", "2026-03-02T00:00:00,000000000+05:30"],
])("%j is the same instant", (text) => expect(parseTime(text, NOW)).toBe(NOW));

test.each([
  ["10m ago", 600],
  ["10m", 600],
  ["1h30m ago", 5_400],
  ["1 hour 30 minutes ago", 5_400],
  ["1.5h ago", 5_400],
  ["2 days ago", 172_800],
])("%j is %i seconds back", (text, seconds) => expect(parseTime(text, NOW)).toBe(NOW - seconds * 1_000));

test("without a zone, a time and a date are local", () => {
  expect(parseTime("2026-03-01 18:30:01.5", NOW)).toBe(new Date(2026, 2, 1, 18, 30, 1, 500).getTime());
  expect(parseTime("2026-03-01", NOW)).toBe(new Date(2026, 2, 1).getTime());
});

test.each(["", "10 ago", "2 months ago", "2026-02-30", "2026-03-01T25:00Z", "2026-03-01T10:00+99", "9999999999w ago"])(
  "%j is refused",
  (text) => expect(() => parseTime(text, NOW)).toThrow("is not a time"),
);
