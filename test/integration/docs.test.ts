import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { EVENT_TYPES } from "../../shared/domain/events.ts";

const page = (name) => readFileSync(new URL(`../../docs/${name}.md`, import.meta.url), "utf8");

test("the events page has a row for each event type, and for no other", () => {
  const rows = [...page("events").matchAll(/^\| ([A-Z][a-zA-Z]+) +\|/gm)].map(([, type]) => type);
  expect(rows.filter((type) => type !== "Type").sort()).toEqual([...EVENT_TYPES].sort());
});
