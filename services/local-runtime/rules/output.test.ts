import { expect, test } from "vitest";
import { exitOf, nextToEvict } from "./output.ts";

test("an exit names its signal and the last lines, without what would drive a terminal", () => {
  const output = "1\n2\n3\r\n4\n\n\u001b[31m5\u001b[0m\n6\u0007\u202e\n";
  expect(exitOf(139, output, { SIGSEGV: 11 })).toEqual({
    exitCode: 139,
    signal: "SIGSEGV",
    message: "last output: 2 | 3 | 4 | 5 | 6",
  });
  expect(exitOf(0, output, {})).toEqual({ exitCode: 0 });
});

/** `M` is a pod that had a match, and a dot one that had none. */
function keptOf(history, limit) {
  const kept = [];
  for (const letter of history) {
    kept.push({ letter, hadMatch: letter === "M" });
    if (kept.length > limit) kept.splice(nextToEvict(kept), 1);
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
