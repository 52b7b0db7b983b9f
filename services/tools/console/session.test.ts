import { expect, test } from "vitest";
import { pastedToken } from "./session.ts";

test.each([
  [" abc \n", "abc"],
  ["a+b/c%20=", "a+b/c%20="],
  ["Bearer abc", "abc"],
  ["http://127.0.0.1:8470/#token=abc", "abc"],
  ["  console           http://127.0.0.1:8470/#token=a%20b%2B\n  api  http://127.0.0.1:8470", "a b+"],
  ["<https://example.com/yard/#token=a+b=>", "a+b="],
  ["#token=100%", "100%"],
  ["http://127.0.0.1:8470/#token=", ""],
  ["http://127.0.0.1:8470/#/timeline?node=node-1", ""],
])("pasting %j gives the token %j", (text, token) => {
  expect(pastedToken(text)).toBe(token);
});
