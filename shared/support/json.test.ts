import fc from "fast-check";
import { expect, test } from "vitest";
import { UserError } from "./errors.ts";
import { parseJson, stringifyJson } from "./json.ts";

test("only integers that a number cannot hold become bigint", () => {
  const text = '[9007199254740991,9007199254740993,-9223372036854775808,1.5,"9007199254740993"]';
  expect(parseJson(text)).toEqual([9007199254740991, 9007199254740993n, -(2n ** 63n), 1.5, "9007199254740993"]);
  expect(stringifyJson(parseJson(text))).toBe(text);
});

test("every int64 survives a round trip", () => {
  const property = fc.property(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), (count) => {
    expect(BigInt(parseJson(stringifyJson({ count })).count)).toBe(count);
  });
  fc.assert(property, { seed: 1 });
});

test("users' keys are only keys", () => {
  const labels = { isLosslessNumber: "x", toJSON: "y", constructor: "z", toString: "w" };
  expect(stringifyJson(parseJson(JSON.stringify(labels)), 2)).toBe(JSON.stringify(labels, undefined, 2));
});

test.each([
  ['{"__proto__":{"admin":true}}', "__proto__"],
  ['{"\\u005f_proto__":1}', "__proto__"],
  ['{"a":1,"a":2}', "Duplicate key"],
  ['{"a":', "invalid JSON"],
  ["", "invalid JSON"],
  ["[".repeat(101) + "]".repeat(101), "nested more than 100"],
])("refuses bad JSON (%#)", (text, cause) => {
  expect(() => parseJson(text)).toThrow(UserError);
  expect(() => parseJson(text)).toThrow(cause);
});
