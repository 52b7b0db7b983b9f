import { expect, test } from "vitest";
import { nextFiringMs, parseCron } from "./cron.ts";
import { checkStartCron, isScheduleActive } from "./schedule.ts";
import { checkZone } from "./time-zones.ts";

// The firings are those that robfig/cron 3.0.1 gives. 5 January 2026 is a Monday.
test.each([
  ["0/5 * * * *", "UTC", "2026-01-05T10:01", "2026-01-05T10:05"],
  ["50/5 * * * *", "UTC", "2026-01-05T10:55", "2026-01-05T11:50"],
  ["0 9-17/4 * JAN-mar Mon-FRI", "UTC", "2026-01-09T17:00", "2026-01-12T09:00"],
  // Two restricted day fields: either will do. A star with a step counts as restricted, and so does a full range.
  ["0 0 13 * 5", "UTC", "2026-01-09T00:00", "2026-01-13T00:00"],
  ["0 0 */10 * 5", "UTC", "2026-01-09T00:00", "2026-01-11T00:00"],
  ["0 0 1-31 * 5", "UTC", "2026-01-05T00:00", "2026-01-06T00:00"],
  ["0 0 */1 * 5", "UTC", "2026-01-05T00:00", "2026-01-09T00:00"],
  ["0 0 ?,3 * 5", "UTC", "2026-01-05T00:00", "2026-01-09T00:00"],
  ["0 0 29 2 *", "UTC", "2026-01-05T00:00", "2028-02-29T00:00"],
  ["@weekly", "Asia/Kathmandu", "2026-01-05T00:00", "2026-01-10T18:15"],
  // An hour that is skipped, and one that is repeated.
  ["30 2 * * *", "America/New_York", "2026-03-07T08:00", "2026-03-09T06:30"],
  ["30 1 * * *", "America/New_York", "2026-11-01T05:30", "2026-11-01T06:30"],
])("%s in %s fires after %s at %s", (text, zone, after, next) => {
  expect(nextFiringMs(parseCron(text), zone, Date.parse(`${after}Z`))).toBe(Date.parse(`${next}Z`));
});

test.each([
  ["2026-01-05T13:58:30Z", { startCron: "0 14 * * *", duration: "1h" }, false],
  ["2026-01-05T13:58:31Z", { startCron: "0 14 * * *", duration: "1h" }, true],
  ["2026-01-05T15:00:00Z", { startCron: "0 14 * * *", duration: "1h" }, false],
  ["2026-07-06T18:30:00Z", { startCron: "0 14 ? * mon", duration: "45m", timezone: "America/New_York" }, true],
  ["2026-01-05T18:30:00Z", { startCron: "0 14 ? * mon", duration: "45m", timezone: "America/New_York" }, false],
  ["2026-01-05T00:10:00Z", { startCron: "0 0 1 * 1", duration: "1h" }, true],
  ["2026-01-05T00:10:00Z", { startCron: "@midnight", duration: "0.25h" }, true],
  ["2026-01-05T09:00:00Z", { startCron: "0 14 * * *" }, true],
  ["2026-01-05T09:30:00Z", { startCron: "CRON_TZ=Asia/Tokyo 0 18 * * *", duration: "1h", timezone: "CET" }, true],
  ["2026-01-05T17:30:00Z", { startCron: "CRON_TZ=Asia/Tokyo 0 18 * * *", duration: "1h", timezone: "CET" }, false],
  ["2026-01-05T17:30:00Z", { startCron: "TZ=Local 0 18 * * *", duration: "1h", timezone: "CET" }, true],
  ["2026-01-05T18:30:00Z", { startCron: "0 18 * * *", duration: "1h", timezone: "Local" }, true],
  ["2026-01-31T00:10:00Z", { startCron: "0 0 L * *", duration: "1h" }, true],
])("at %s, the schedule %j is active: %s", (time, activePeriod, active) => {
  expect(isScheduleActive({ activePeriod }, Date.parse(time))).toBe(active);
});

test.each([
  ["60 * * * *", "not a minute from 0 to 59"],
  ["* * * *", "five fields"],
  ["*/0 * * * *", "a number from 1"],
  ["5-1 * * * *", "ends before it begins"],
  ["@every day", "needs a duration"],
  ["CRON_TZ=Mars/Base 0 0 * * *", "Mars/Base"],
])("%s is refused: %s", (text, cause) => expect(() => checkStartCron(text)).toThrow(cause));

test("what may not do as its author thinks is taken with a warning", () => {
  expect(checkStartCron("0 0 30 2 *")).toBe("never fires");
  expect(checkStartCron("0 0 * * 7")).toContain("Agones would refuse it");
  expect(checkZone("BST")).toContain("Asia/Dhaka");
  expect([checkStartCron("@every 1h30m"), checkZone("EST"), checkZone("Europe/Oslo")].filter(Boolean)).toEqual([]);
});
