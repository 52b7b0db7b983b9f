import { expect, test } from "vitest";
import { nextToForget } from "./retention.ts";

/** `M` is a pod that had a match, and a dot one that had none. */
function keptOf(history, limit) {
  const kept = [];
  for (const letter of history) {
    kept.push({ letter, hadMatch: letter === "M" });
    if (kept.length > limit) kept.splice(nextToForget(kept), 1);
  }
  return kept.map(({ letter }) => letter).join("");
}

test("a crash loop does not push out the output of matches", () => {
  expect(keptOf(`MMM${".".repeat(200)}`, 12)).toBe("MMM.........");
});

test("a store that is full of matches still shows why a build does not start", () => {
  expect(keptOf("M".repeat(30) + ".".repeat(200), 12)).toBe("MMMMMMM.....");
});

test.each([0, 1, 2])("a limit of %i holds", (limit) => expect(keptOf("M.M..M", limit)).toHaveLength(limit));
