import { expect, test } from "vitest";
import { intern } from "./intern.ts";

test("equal values become one object, unless their keys are in another order", () => {
  const first = intern({ a: 1, b: [2] });
  expect(intern({ a: 1, b: [2] })).toBe(first);
  expect(Object.keys(intern({ b: [2], a: 1 }))).toEqual(["b", "a"]);
});

test("the pool forgets what it held once it is full", () => {
  const first = intern({ name: "first" });
  intern({ text: "x".repeat(1024 * 1024) });
  intern({ name: "second" });
  expect(intern({ name: "first" })).not.toBe(first);
});
