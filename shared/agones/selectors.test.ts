import { expect, test } from "vitest";
import { matchesLabels, parseSelector } from "./selectors.ts";

test.each([
  ["", true],
  ["mode=duel", true],
  ["mode == duel , agones.dev/fleet=arena", true],
  ["mode=duel,mode=solo", false],
  ["mode!=duel", false],
  ["absent!=duel", true],
  ["mode in (solo, duel),agones.dev/fleet notin (a,b)", true],
  ["mode notin (solo,duel)", false],
  ["empty=", true],
  ["mode,!absent", true],
  ["constructor", false],
])("the selector %j gives %s", (text, expected) => {
  const labels = { mode: "duel", "agones.dev/fleet": "arena", empty: "" };
  expect(matchesLabels(parseSelector(text), labels)).toBe(expected);
});

test.each(["mode=a b", "=duel", "mode in (a", "mode=duel,", "mode===duel", "a".repeat(5000)])(
  "a malformed selector is refused (%#)",
  (text) => expect(() => parseSelector(text)).toThrow(/selector/),
);
