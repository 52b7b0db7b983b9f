import { expect, test } from "vitest";
import { harmless, harmlessLines } from "./terminal.ts";

test("control characters are spelt out, and ordinary text is left alone", () => {
  expect(harmless("a\x1b[2J\r\n\x9b\u202e é 🎮")).toBe("a\\u001b[2J\\u000d\\u000a\\u009b\\u202e é 🎮");
  expect(harmlessLines("a\x07\nb")).toBe("a\\u0007\nb");
});

test("JSON keeps its value", () => {
  const value = { text: "\x1b\x7f\x9b\u2028\\\u202e\n" };
  expect(JSON.parse(harmlessLines(JSON.stringify(value, null, 2)))).toEqual(value);
});
