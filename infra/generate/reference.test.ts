import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { referencePages } from "./reference.ts";

const FOLDER = new URL("../../docs/reference/", import.meta.url);

test.each(Object.entries(referencePages()))("%s is what the code gives (npm run docs renews it)", (name, text) => {
  expect(readFileSync(new URL(name, FOLDER), "utf8")).toBe(text);
});

test("no argument or option is left without a description", () => {
  expect(referencePages()["commands.md"]).not.toContain("|  |");
});
