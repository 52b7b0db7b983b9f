import { expect, test } from "vitest";
import { escapeControls, escapeControlsInLines } from "./quote.ts";

test("control characters are spelt out, and ordinary text is left alone", () => {
  expect(escapeControls("a\x1b[2J\r\n\x9b\u202e é 🎮")).toBe("a\\u001b[2J\\u000d\\u000a\\u009b\\u202e é 🎮");
  expect(escapeControlsInLines("a\x07\nb")).toBe("a\\u0007\nb");
});

test("JSON keeps its value", () => {
  const value = { text: "\x1b\x7f\x9b\u2028\\\u202e\n" };
  expect(JSON.parse(escapeControlsInLines(JSON.stringify(value, null, 2)))).toEqual(value);
});
