import { expect, onTestFinished, test, vi } from "vitest";
import { parseEndTime, parsePeriod, parseTime } from "./time.ts";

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

test.each([
  "",
  "24:00",
  "9:5",
  "tomorrow",
  "10 ago",
  "2 months ago",
  "2026-02-30",
  "2026-03-01T25:00Z",
  "2026-03-01T10:00+99",
  "9999999999w ago",
])("%j is refused", (text) => expect(() => parseTime(text, NOW)).toThrow("is not a time"));

const local = (day, ...clock) => new Date(2026, 2, day, ...clock).getTime();
const AFTER_MIDNIGHT = local(10, 0, 10);

test.each([
  [{ since: "Today" }, local(10), undefined],
  [{ since: "yesterday", until: "yesterday" }, local(9), local(10) - 1],
  [{ since: "2026-03-01", until: "2026-03-01" }, local(1), local(2) - 1],
  [{ since: "yesterday 9:05:30", until: "today 00:05" }, local(9, 9, 5, 30), local(10, 0, 5)],
  [{ since: "23:00", until: "23:30" }, local(9, 23), local(9, 23, 30)],
  [{ since: "23:50", until: "0:05" }, local(9, 23, 50), local(10, 0, 5)],
  [{ since: "00:05", until: "14:03" }, local(10, 0, 5), local(10, 14, 3)],
  [{ until: "14:03" }, undefined, local(10, 14, 3)],
  [{ since: "2h", until: "90m" }, AFTER_MIDNIGHT - 7_200_000, AFTER_MIDNIGHT - 5_400_000],
])("the period %j, typed just after midnight", (period, sinceMs, untilMs) => {
  expect(parsePeriod(period, AFTER_MIDNIGHT)).toEqual({ sinceMs, untilMs });
});

test("a period that ends before it starts is refused", () => {
  expect(() => parsePeriod({ since: "today", until: "yesterday" }, NOW)).toThrow("since is later than until");
});

test("for the commands of release 0.1.0, a date is still its midnight", () => {
  expect(parseEndTime("2026-03-01", NOW)).toBe(local(1));
});

test("the day on which the clocks change has 23 hours", () => {
  vi.stubEnv("TZ", "Europe/Berlin");
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(parsePeriod({ since: "yesterday", until: "yesterday" }, Date.parse("2026-03-30T00:30+02:00"))).toEqual({
    sinceMs: Date.parse("2026-03-29T00:00+01:00"),
    untilMs: Date.parse("2026-03-30T00:00+02:00") - 1,
  });
});
