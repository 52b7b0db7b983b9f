import { expect, onTestFinished, test, vi } from "vitest";
import { heldStill } from "./periods.ts";
import { adjust } from "./place.ts";

test("a small change reaches the address later, but not over a link that was followed meanwhile", () => {
  const location = { hash: "#/search" };
  vi.useFakeTimers();
  vi.stubGlobal("location", location);
  vi.stubGlobal("history", { replaceState: (_state, _title, hash) => Object.assign(location, { hash }) });
  onTestFinished(() => void vi.useRealTimers().unstubAllGlobals());
  adjust({ view: "search", q: "a" });
  vi.runAllTimers();
  expect(location.hash).toBe("#/search?q=a");

  adjust({ view: "search", q: "ab" });
  location.hash = "#/overview";
  vi.runAllTimers();
  expect(location.hash).toBe("#/overview");
});

test("a link holds a live period still, and keeps a fixed one whose answer has not come yet", () => {
  const onShow = { fromMs: 1, toMs: 9, atMs: 9 };
  const fixed = { view: "timeline", from: 2, to: 8, at: 5 };
  expect(heldStill({ view: "timeline", span: 60 }, onShow)).toEqual({ view: "timeline", from: 1, to: 9 });
  expect(heldStill(fixed, onShow)).toEqual(fixed);
});
