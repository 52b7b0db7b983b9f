import { expect, test } from "vitest";
import { exitOf } from "./exit.ts";

test("an exit names its signal and the last lines, without what would drive a terminal", () => {
  const output = "1\n2\n3\r\n4\n\n\u001b[31m5\u001b[0m\n6\u0007\u202e\n";
  expect(exitOf(139, output, { SIGSEGV: 11 })).toEqual({
    exitCode: 139,
    signal: "SIGSEGV",
    message: "last output: 2 | 3 | 4 | 5 | 6",
  });
  expect(exitOf(0, output, {})).toEqual({ exitCode: 0 });
});
