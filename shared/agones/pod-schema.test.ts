import { expect, test } from "vitest";
import { podTemplate } from "./pod-schema.ts";

test("a pod's schema is built once, and not for each manifest that is checked", () => {
  expect(podTemplate.unwrap()).toBe(podTemplate.unwrap());
});
