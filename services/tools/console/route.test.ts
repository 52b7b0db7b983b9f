import { expect, onTestFinished, test, vi } from "vitest";
import { forSharing } from "./periods.ts";
import { replaceRoute } from "./route.ts";

test("a small change reaches the address later, but not over a link that was followed meanwhile", () => {
  const location = { hash: "#/search" };
  vi.useFakeTimers();
  vi.stubGlobal("location", location);
  vi.stubGlobal("history", { replaceState: (_state, _title, hash) => Object.assign(location, { hash }) });
  onTestFinished(() => void vi.useRealTimers().unstubAllGlobals());
  replaceRoute({ view: "search", q: "a" });
  vi.runAllTimers();
  expect(location.hash).toBe("#/search?q=a");

  replaceRoute({ view: "search", q: "ab" });
  location.hash = "#/overview";
  vi.runAllTimers();
  expect(location.hash).toBe("#/overview");
});

test("a link fixes a live period, and keeps a fixed one whose answer has not come yet", () => {
  const shown = { fromMs: 1, toMs: 9, atMs: 9 };
  const fixed = { view: "timeline", from: 2, to: 8, at: 5 };
  expect(forSharing({ view: "timeline", span: 60 }, shown)).toEqual({ view: "timeline", from: 1, to: 9 });
  expect(forSharing(fixed, shown)).toEqual(fixed);
});
