import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { NEWEST_LEVEL } from "../domain/format.ts";
import { levelOfConsumer, newConsumerName } from "./nats-feed.ts";

test("a consumer's name tells the level of its reader, in older and newer releases too", () => {
  const names = [newConsumerName(), `reader-${randomUUID()}`, `reader-l13-${randomUUID()}`];
  expect(names.map(levelOfConsumer)).toEqual([NEWEST_LEVEL, 1, 13]);
});

test.each(["billing", "reader-of-billing", "reader-l2-", `my-reader-${randomUUID()}`])("%s is not ours", (name) => {
  expect(levelOfConsumer(name)).toBeUndefined();
});
